from django.urls import path

from clusters import selftest
from portal.web import accounts

urlpatterns = [
    path("", accounts.account_list, name="accounts"),
    path("<int:pk>/", accounts.account_page, name="account"),
    path("<int:pk>/activity/", accounts.activity, name="account-activity"),
    path("<int:pk>/test/", accounts.start, {"kind": selftest.SELF_TEST}, name="account-test"),
    path("<int:pk>/sign-in/", accounts.start, {"kind": selftest.SIGN_IN}, name="account-sign-in"),
    path("<int:pk>/settings/", accounts.save_settings, name="account-settings"),
    path("<int:pk>/key/", accounts.bring_key, name="account-key"),
    path("<int:pk>/new-key/", accounts.make_key, name="account-new-key"),
    path("<int:pk>/certificate/", accounts.save_certificate, name="account-certificate"),
    path("<int:pk>/delete/", accounts.delete, name="account-delete"),
    path("requests/<int:pk>/answer/", accounts.answer, name="request-answer"),
]
