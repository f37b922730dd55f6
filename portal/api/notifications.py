"""/notifications/"""

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from experiments.models.notice import Delivery, Notice, Occasion
from experiments.notifications import create, subscriptions
from portal.api.base import BaseAPIView, BaseViewSet, StrictSerializer, validated


class DeliverySerializer(serializers.ModelSerializer[Delivery]):
    class Meta:
        model = Delivery
        fields = ["channel", "tries", "due_at", "sent_at", "error"]


class NoticeSerializer(serializers.ModelSerializer[Notice]):
    deliveries = DeliverySerializer(many=True)

    class Meta:
        model = Notice
        fields = [
            *("id", "occasion", "experiment", "account", "subject", "text"),
            *("created_at", "deliveries"),
        ]


class SubscriptionSerializer(StrictSerializer):
    occasions = serializers.ListField(
        child=serializers.ChoiceField(Occasion.choices), max_length=100, required=False
    )
    by_email = serializers.BooleanField(required=False)
    webhook = serializers.CharField(
        write_only=True, required=False, allow_blank=True, help_text="Empty removes it."
    )
    webhook_host = serializers.CharField(read_only=True)


class NoticeViewSet(BaseViewSet[Notice]):
    serializer_class = NoticeSerializer
    ordering_fields = ("id",)
    filterset_fields = ("occasion",)

    def get_queryset(self) -> QuerySet[Notice]:
        own = Notice.objects.filter(user_id=self.user.pk, is_wanted=True)
        return own.prefetch_related("deliveries")

    @extend_schema(request=None, responses={201: NoticeSerializer})
    def test(self, request: Request) -> Response:
        """Send a test to each of your channels."""
        return Response(NoticeSerializer(create.notify_test(self.user)).data, 201)


@extend_schema(request=SubscriptionSerializer, responses=SubscriptionSerializer)
class SubscriptionView(BaseAPIView):
    def get(self, request: Request) -> Response:
        """What you are told, and where."""
        return Response(subscriptions.read(self.user))

    def patch(self, request: Request) -> Response:
        """Change what is given."""
        subscriptions.change(self.user, validated(SubscriptionSerializer, request.data))
        return self.get(request)
