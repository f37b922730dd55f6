from django.contrib import admin
from django.contrib.auth import views as auth
from django.urls import include, path

from portal import health, passwords, signin

admin.site.site_header = admin.site.site_title = "qboard administration"

urlpatterns = [
    path("healthz", health.healthz),
    path("login/", auth.LoginView.as_view(), name="login"),
    path("login/<str:secret>/", signin.follow_link, name="sign-in-link"),
    path("logout/", auth.LogoutView.as_view(), name="logout"),
    path("password/", passwords.PasswordView.as_view(), name="password_change"),
    path("admin/", admin.site.urls),
    path("accounts/", include("clusters.urls")),
    path("api/v1/", include("experiments.api.urls")),
    path("", include("experiments.board.urls")),
    path("", include("experiments.views.urls")),
]
