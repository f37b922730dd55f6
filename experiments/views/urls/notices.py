from django.urls import path

from experiments.views import notices

urlpatterns = [
    path("profile/notifications/", notices.notifications_page, name="notifications"),
    path("profile/notifications/test/", notices.send_test, name="notifications-test"),
]
