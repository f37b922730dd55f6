from django.urls import path

from clusters import selftest, views

urlpatterns = [
    path("", views.account_list, name="accounts"),
    path("<int:pk>/", views.account_page, name="account"),
    path("<int:pk>/activity/", views.activity, name="account-activity"),
    path("<int:pk>/test/", views.start, {"kind": selftest.SELF_TEST}, name="account-test"),
    path("<int:pk>/sign-in/", views.start, {"kind": selftest.SIGN_IN}, name="account-sign-in"),
    path("<int:pk>/settings/", views.save_settings, name="account-settings"),
    path("<int:pk>/key/", views.bring_key, name="account-key"),
    path("<int:pk>/new-key/", views.make_key, name="account-new-key"),
    path("<int:pk>/certificate/", views.save_certificate, name="account-certificate"),
    path("<int:pk>/delete/", views.delete, name="account-delete"),
    path("requests/<int:pk>/answer/", views.answer, name="request-answer"),
]
