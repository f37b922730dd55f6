from django.contrib import admin
from django.contrib.auth import views as auth
from django.urls import include, path

from portal import attempts, passwords, signin
from portal.monitoring import health, prometheus
from portal.sso import views as sso

admin.site.site_header = admin.site.site_title = "qboard administration"
admin.site.password_change = passwords.PasswordView.as_view()  # type: ignore[method-assign,assignment]
sign_in = attempts.limited(signin.PasswordSignIn.as_view())

urlpatterns = [
    path("healthz", health.healthz),
    path("healthz/web", health.healthz, {"web_only": True}),
    path("metrics", prometheus.metrics),
    path("login/", sign_in, name="login"),
    path(
        "login/<str:secret>/",
        attempts.limited(signin.follow_link, attempts.LINK),
        name="sign-in-link",
    ),
    path("oidc/start/", attempts.limited(sso.start, attempts.PROVIDER), name="sso"),
    path("oidc/callback/", attempts.limited(sso.finish, attempts.PROVIDER), name="sso-callback"),
    path("logout/", auth.LogoutView.as_view(), name="logout"),
    path("password/", passwords.PasswordView.as_view(), name="password_change"),
    path("admin/login/", sign_in),  # one form, with one set of limits and single sign-on
    path("admin/", admin.site.urls),
    path("accounts/", include("clusters.urls")),
    path("api/v1/", include("experiments.api.urls")),
    path("", include("experiments.board.urls")),
    path("", include("experiments.views.urls")),
]
