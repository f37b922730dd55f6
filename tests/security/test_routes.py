"""Every route, with every method, as everybody."""

import logging
from datetime import timedelta
from http.cookies import SimpleCookie

import pytest
from django.contrib.auth.models import User
from django.test import Client

from experiments.models import Experiment
from experiments.services import watching
from portal.users import tokens
from tests.security import walking
from tests.security.rules import NO_ROUTE, PUBLIC, READING_POSTS, RULES, SUPERUSERS
from tests.security.world import ENV, PRIVATE

METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS")
SAFE = ("GET", "HEAD", "OPTIONS")
STRANGERS = ("anonymous", "deactivated session", "deactivated token")
# These act with the submitter's rights. A forged request has their cookie and no CSRF token.
SUBMITTERS = ("read-only token", "forged")
VISITORS = (*STRANGERS, "outsider", "viewer", "editor", "chief", "superuser", "submitter")
VISITORS += SUBMITTERS

ADMITTED = {200, 201, 202, 204, 302, 400, 409}
SIGN_IN = "sign in"


def test_every_route_has_a_rule_and_every_rule_a_route():
    assert {it.name for it in walking.routes() if not it.is_admin} == RULES.keys()


def expected(route, method, visitor):
    """The outcomes that are right."""
    rule = {} if route.is_admin else RULES[route.name]
    is_rest = route.name.startswith("api:") or route.name == NO_ROUTE
    is_board = route.name.endswith("-board")
    if rule == PUBLIC:
        return {*ADMITTED, SIGN_IN, 403, 404, 405, 503}
    who = rule.get("GET" if method == "HEAD" else method)
    if visitor == "forged" and not is_board:
        return {403}
    if route.name == "admin:logout":
        return {200, 302, 405, SIGN_IN}
    if route.is_admin:
        return ADMITTED | {301, 403, 404} if visitor == "superuser" else {SIGN_IN}
    if route.name == "metrics":
        return {405} if not who else {200} if visitor in SUPERUSERS.may else {401}
    if is_board and not who:
        return {405}
    if visitor in STRANGERS or (visitor.endswith("token") and not (is_rest or is_board)):
        return {401} if is_rest or (is_board and visitor.endswith("token")) else {SIGN_IN}
    if not who:
        return {403, 404, 405} if is_rest else {405}
    if visitor == "read-only token" and method not in SAFE and route.name not in READING_POSTS:
        return {403}
    person = "submitter" if visitor in SUBMITTERS else visitor
    if person not in who.may:
        return {403} if person in who.see else {404}
    if is_board and method == "POST":  # some of TensorBoard's own routes take GET alone
        return {200, 405}
    return {200, 204, 302} if method in SAFE else ADMITTED


def methods(route, visitor):
    if visitor == "forged":
        return [it for it in METHODS if it not in SAFE]
    if route.is_admin:  # one wrapper guards them all, before it looks at the method
        return ["GET"] if visitor == "superuser" else ["GET", "POST"]
    rule = RULES[route.name]
    if rule == PUBLIC or visitor in ("anonymous", "outsider", "superuser", "submitter"):
        return METHODS
    return [it for it in METHODS if it in rule]  # those four show that it has no other method


def arrive(visitor, world):
    user = world.users.get(visitor, world.users["submitter"])
    client = Client(enforce_csrf_checks=visitor == "forged")
    if visitor.endswith("token"):
        token, secret = tokens.issue(user, visitor, read_only=visitor == "read-only token")
        tokens.note_use(token)
        client = Client(headers={"Authorization": f"Bearer {secret}"})
    elif visitor != "anonymous":
        client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    if visitor.startswith("deactivated"):  # by a way that leaves the session and the token stored
        User.objects.filter(pk=user.pk).update(is_active=False, is_staff=True, is_superuser=True)
    return client


def outcome(response):
    leads_to_form = response.get("Location", "").startswith(("/login/?", "/admin/login/?"))
    return SIGN_IN if leads_to_form else response.status_code


def faults(visitor, world, plan, shown):
    client = arrive(visitor, world)
    cookies = {name: it.value for name, it in client.cookies.items()}
    before, hidden = walking.tables(), dict(world.secrets)
    if visitor not in ("submitter", *SUBMITTERS):
        hidden["env value"] = ENV
    if visitor in (*STRANGERS, "outsider"):
        hidden["project's text"] = PRIVATE
    for route, address, body in plan:
        for method in methods(route, visitor):
            client.cookies = SimpleCookie(cookies)
            with walking.undone(), walking.writes() as writes:
                response = client.generic(method, address, *(() if method in SAFE else body))
                text, result = walking.said(response), outcome(response)
                may_write = method not in SAFE and result in (200, 201, 202, 204, 302)
                may_write &= visitor != "read-only token"
                is_public = RULES.get(route.name) == PUBLIC  # failed sign-ins are counted
                if writes and not (may_write or is_public) and walking.tables() != before:
                    yield f"{method} {address} as {visitor} changed the database: {writes}"
            if result not in expected(route, method, visitor):
                yield f"{method} {address} as {visitor} gave {result}"
            for what in (what for what, secret in hidden.items() if secret in text):
                yield f"{method} {address} as {visitor} showed the {what}"
            shown |= {(visitor, route.name, it) for it in (PRIVATE, ENV) if it in text}


@pytest.mark.slow
def test_each_route_admits_only_those_who_may_and_shows_no_secret(world, caplog, monkeypatch):
    # Reading an experiment marks it as watched, which is the one write that a GET may make.
    monkeypatch.setattr(watching, "DURATION", timedelta(days=1))
    for experiment in Experiment.objects.all():
        watching.watch(experiment)
    for name in ("portal", "experiments", "clusters"):
        caplog.set_level(logging.DEBUG, name)
    plan = [
        (route, address, walking.body(route, world))
        for route in walking.routes()
        for address in walking.addresses(route, world)
    ]
    found, shown = [], set()
    for visitor in VISITORS:
        with walking.undone():
            found += faults(visitor, world, plan, shown)

    assert not found, "\n".join(found)
    assert [it for it in (*world.secrets.values(), ENV) if it in caplog.text] == []
    # What was looked for is there to be found.
    lists = ["home", "compare", "projects", "api:overlay", "api:comparison", "run-board"]
    lists += [f"api:{it}-list" for it in ("experiment", "run", "event", "project")]
    assert {("viewer", name, PRIVATE) for name in lists} <= shown
    assert ("submitter", "api:experiment-detail", ENV) in shown
