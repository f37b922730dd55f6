from django.urls import path, re_path

from portal.api.fallback import NotFoundView
from portal.web import api_reference, tokens

urlpatterns = [
    path("profile/tokens/", tokens.token_list, name="tokens"),
    path("profile/tokens/<int:pk>/revoke/", tokens.revoke, name="token-revoke"),
    path("api/", api_reference.reference, name="api-reference"),
    re_path(r"^api/", NotFoundView.as_view()),
]
