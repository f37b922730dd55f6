from django.contrib import admin
from django.contrib.auth import views as auth
from django.urls import include, path, re_path

from portal.api.fallback import NotFoundView, server_error
from portal.monitoring import health, prometheus
from portal.users import lockout, passwords, signin
from portal.users.sso import views as sso

admin.site.site_header = admin.site.site_title = "qboard administration"
admin.site.password_change = passwords.SetOrChangePasswordView.as_view()  # type: ignore[method-assign,assignment]
sign_in = lockout.with_lockout(signin.PasswordSignInView.as_view())

handler500 = server_error

urlpatterns = [
    path("healthz", health.healthz),
    path("healthz/web", health.healthz, {"web_only": True}),
    path("metrics", prometheus.metrics),
    path("login/", sign_in, name="login"),
    path(
        "login/<str:secret>/",
        lockout.with_lockout(signin.follow_link, lockout.LINK),
        name="sign-in-link",
    ),
    path("oidc/start/", lockout.with_lockout(sso.start, lockout.PROVIDER), name="sso"),
    path("oidc/callback/", lockout.with_lockout(sso.finish, lockout.PROVIDER), name="sso-callback"),
    path("logout/", auth.LogoutView.as_view(), name="logout"),
    path("password/", passwords.SetOrChangePasswordView.as_view(), name="password_change"),
    path("admin/login/", sign_in),  # one form, with one set of limits and single sign-on
    path("admin/", admin.site.urls),
    path("api/v1/", include("portal.api.urls")),
    path("", include("portal.tensorboard.urls")),
    path("", include("portal.web.urls")),
    re_path(r"^api/", NotFoundView.as_view()),
]
