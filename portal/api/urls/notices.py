from django.urls import path

from portal.api.notifications import NoticeViewSet, SubscriptionView

urlpatterns = [
    path("notifications/", NoticeViewSet.as_view({"get": "list"}), name="notifications"),
    path("notifications/test/", NoticeViewSet.as_view({"post": "test"}), name="notifications-test"),
    path("notifications/settings/", SubscriptionView.as_view(), name="notifications-settings"),
]
