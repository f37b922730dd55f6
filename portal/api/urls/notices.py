from django.urls import path

from portal.api.notifications import Notices, Subscription

urlpatterns = [
    path("notifications/", Notices.as_view({"get": "list"}), name="notifications"),
    path("notifications/test/", Notices.as_view({"post": "test"}), name="notifications-test"),
    path("notifications/settings/", Subscription.as_view(), name="notifications-settings"),
]
