"""Using the account pages and the admin as a browser would."""

import html
import re

from django.test import Client
from django.urls import reverse

from clusters.models import Request
from tests.services import wait_for


def client_of(user):
    client = Client()
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    return client


def text_of(response):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", response.text)).split())


def post(client, name, pk, data=None):
    return client.post(reverse(name, args=[pk]), data, follow=True)


def latest_request(*states):
    """The newest request, once it is in one of `states`: by default, once it is over."""

    def reached():
        request = Request.objects.last()
        assert request.is_open or not states, (request.error, request.result)
        return request if request.state in (states or ("done", "failed")) else None

    return wait_for(reached, f"the request to reach {states}", 120, 0.05)


def self_test(client, account):
    """Run it to its end. Gives each step's outcome, and the page's text."""
    post(client, "account-test", account.pk)
    return findings(client, account)


def findings(client, account):
    steps = latest_request().result["steps"]
    account.refresh_from_db()
    page = text_of(client.get(account.get_absolute_url()))
    return {step: found["outcome"] for step, found in steps.items()}, page


def reply(client, url, *answers):
    """Answer the question on the page at `url`. Gives that page's text."""
    request = latest_request("asking")
    page = client.get(url)
    key = re.search(r'name="key" value="(\w+)"', page.text)[1]
    post(client, "request-answer", request.pk, {"key": key, "answer": answers})
    return text_of(page)


def submit_form(client, url, **changes):
    """Open one of the admin's forms, change some fields, and save it."""
    return client.post(url, form_data(client, url) | changes, follow=True)


def form_data(client, url):
    values = {field.name: field.value() for field in client.get(url).context["adminform"].form}
    return {
        name: value.replace("\n", "\r\n") if isinstance(value, str) else value
        for name, value in values.items()
        if value is not None and value is not False
    }


def change_url(row):
    return reverse(f"admin:{row._meta.app_label}_{row._meta.model_name}_change", args=[row.pk])
