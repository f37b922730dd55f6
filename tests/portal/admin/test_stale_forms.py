"""A form that was opened earlier saves only what the person changed."""

from datetime import timedelta
from html.parser import HTMLParser

import pytest
from django.contrib.auth.models import Group, Permission, User
from django.urls import reverse
from django.utils import timezone

from clusters.connections.accounts import create_account
from clusters.models import Account, Cluster, Environment, Queue
from clusters.transports.keys import generate_key
from experiments.models import Membership, Project, Template
from experiments.notifications import subscriptions
from tests.clusters.pages import change_url, client_of


class Forms(HTMLParser):
    """What a browser would send for each form of a page."""

    def __init__(self, page):
        super().__init__()
        self.forms, self._name = [{}], None
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "form":
            self.forms.append({})
        elif tag in ("select", "textarea"):
            self._name = "disabled" not in given and given["name"]
        elif tag == "option" and "selected" in given:
            self._add(self._name, given["value"])
        elif tag == "input" and "disabled" not in given and given.get("type") != "submit":
            is_box = given.get("type") == "checkbox"
            if not is_box or "checked" in given:
                self._add(given.get("name"), given.get("value", "on" if is_box else ""))

    def handle_data(self, text):
        if self.lasttag == "textarea":
            self._add(self._name, text.removeprefix("\n").replace("\n", "\r\n"))

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self._name = None

    def _add(self, name, value):
        if name:
            self.forms[-1].setdefault(name, []).append(value)


def form_in(response):
    return next(it for it in Forms(response.text).forms if "opened" in it)


@pytest.fixture
def browser(owner):
    return client_of(owner)


@pytest.fixture
def cluster(db):
    keys = "\n".join(generate_key()[1] for _ in range(2))
    return Cluster.objects.create(
        name="site", scheduler="slurm", host="login.invalid", host_keys=keys
    )


def save_after(browser, page, meanwhile, to=None, **typed):
    form = form_in(browser.get(page))
    meanwhile()
    response = browser.post(to or page, form | typed)
    assert response.status_code == 302, response.text


def changing(row, **fields):
    return lambda: type(row).objects.filter(pk=row.pk).update(**fields)


def test_a_cluster_keeps_its_new_host_key_and_its_pause(browser, cluster, owner):
    key, account = generate_key()[1], create_account(owner, cluster, "owner")
    meanwhile = changing(cluster, host_keys=key, paused=True)
    save_after(browser, change_url(cluster), meanwhile, description="typed")
    cluster.refresh_from_db()
    assert (cluster.host_keys, cluster.paused, cluster.description) == (key, True, "typed")
    assert Account.objects.get().status == account.status


def test_a_conflict_saves_nothing_keeps_what_was_typed_and_can_be_overruled(browser, cluster):
    form = form_in(browser.get(url := change_url(cluster)))
    changing(cluster, description="<theirs>", paused=True)()
    refused = browser.post(url, form | {"description": "mine", "poll_interval": "77"})
    assert "It is now “&lt;theirs&gt;”" in refused.text
    assert Cluster.objects.get().poll_interval == cluster.poll_interval
    assert browser.post(url, form_in(refused)).status_code == 302
    cluster.refresh_from_db()
    assert (cluster.description, cluster.poll_interval, cluster.paused) == ("mine", 77, True)


def test_the_same_change_by_two_people_is_no_conflict(browser, cluster):
    save_after(browser, change_url(cluster), changing(cluster, paused=True), paused="on")
    assert Cluster.objects.get().paused


def test_a_user_stays_deactivated_and_out_of_a_group(browser, outsider):
    outsider.groups.add(Group.objects.create(name="staff"))
    changing(outsider, is_superuser=True, last_login=timezone.now())()
    later = timezone.now() + timedelta(hours=1)

    def meanwhile():
        changing(outsider, is_active=False, is_superuser=False, last_login=later)()
        outsider.groups.clear()

    save_after(browser, change_url(outsider), meanwhile, first_name="Ada")
    user = User.objects.get(pk=outsider.pk)
    assert (user.first_name, user.is_active, user.is_superuser) == ("Ada", False, False)
    assert (user.groups.count(), user.last_login) == (0, later)


def test_a_group_does_not_get_a_permission_back(browser):
    group = Group.objects.create(name="staff")
    group.permissions.add(Permission.objects.first())
    save_after(browser, change_url(group), group.permissions.clear, name="crew")
    assert (Group.objects.get().name, group.permissions.count()) == ("crew", 0)


def test_a_member_keeps_a_new_role(browser, project, teammate):
    member = Membership.objects.get(project=project, user=teammate)
    save_after(browser, change_url(project), changing(member, role="viewer"), description="typed")
    assert Membership.objects.get(pk=member.pk).role == "viewer"
    assert Project.objects.get(pk=project.pk).description == "typed"


def test_every_other_form_merges(browser, cluster, owner, project):
    queue = Queue.objects.create(cluster=cluster, name="q", max_walltime=timedelta(hours=36))
    environment = Environment.objects.create(cluster=cluster, name="e", modules="a")
    account = create_account(owner, cluster, "owner")
    template = Template.objects.create(name="t", document={"command": "old"})
    rename = reverse("template-rename", args=[template.pk])
    settings = reverse("account-settings", args=[account.pk])
    describe = reverse("project-change", args=[project.pk])
    for row, page, to, theirs, mine in (
        (queue, change_url(queue), None, {"max_walltime": timedelta(hours=1)}, {"max_nodes": 3}),
        (environment, change_url(environment), None, {"modules": "b"}, {"name": "f"}),
        (account, change_url(account), None, {"allocation": "a"}, {"username": "b"}),
        (account, account.get_absolute_url(), settings, {"allocation": "c"}, {"username": "d"}),
        (template, change_url(template), None, {"document": {"command": "new"}}, {"name": "u"}),
        (template, reverse("templates"), rename, {"description": "theirs"}, {"name": "v"}),
        (project, project.get_absolute_url(), describe, {"name": "new"}, {"description": "mine"}),
        (owner, reverse("profile"), None, {"email": "new@example.org"}, {"first_name": "Ada"}),
    ):
        save_after(browser, page, changing(row, **theirs), to, **mine)
        row.refresh_from_db()
        assert {name: getattr(row, name) for name in theirs | mine} == theirs | mine


def test_notifications_merge(browser, owner):
    subscriptions.change(owner, {"by_email": False, "occasions": ["failure"]})
    save_after(
        browser,
        reverse("notifications"),
        lambda: subscriptions.change(owner, {"occasions": []}),
        by_email="on",
    )
    assert subscriptions.read(owner) == {"occasions": [], "by_email": True, "webhook_host": ""}
