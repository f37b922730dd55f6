from django.urls import path

from portal.web import notifications

urlpatterns = [
    path("profile/notifications/", notifications.notifications_page, name="notifications"),
    path("profile/notifications/test/", notifications.send_test, name="notifications-test"),
]
