from datetime import timedelta

import pytest
from django.contrib.auth.models import Permission, User
from django.urls import reverse
from django.utils import timezone

from clusters.connections.accounts import create_account
from clusters.models import Cluster
from experiments.files import uploads
from experiments.models import Experiment, Template, Upload
from tests.factories import jobs
from tests.factories.experiments import client_of
from tests.portal.web.form.form_data import TYPED, URL, as_shown, file, mistakes

pytestmark = pytest.mark.usefixtures("account")

SAVE = TYPED | {"do": "save", "template_name": "mine"}
API = "/api/v1/templates/"


def send(user, method, url, body):
    return getattr(client_of(user), method)(url, body, "application/json")


def test_a_template_keeps_its_code_for_as_long_as_it_exists(client):
    saved = client.post(URL, SAVE | {"files": file("a.py", ""), "env": "A=1", "name": ""})
    assert "Saved the template mine" in saved.text
    template = Template.objects.get()
    Upload.objects.update(created_at=timezone.now() - timedelta(days=30))
    uploads.remove_unused()
    client.post(URL, as_shown(client.get(template.get_absolute_url())) | {"name": "used"})
    experiment = Experiment.objects.get()
    assert (experiment.upload, experiment.spec.env) == (template.upload, {"A": "1"})
    jobs.change(experiment, upload=None)
    client.post(reverse("template-delete", args=[template.pk]))
    uploads.remove_unused()
    assert not Upload.objects.exists()


def test_only_the_template_that_the_form_started_from_is_replaced(client):
    saved = client.post(URL, SAVE)
    assert "already a template" in mistakes(client.post(URL, SAVE))["template_name", 0]
    client.post(URL, as_shown(saved) | {"do": "save", "nodes": "3"})
    client.post(URL, as_shown(saved) | {"do": "save", "template_name": "other"})
    sizes = {it.name: it.document.get("resources") for it in Template.objects.all()}
    assert sizes == {"mine": {"nodes": 3}, "other": None}


@pytest.mark.parametrize(
    ("typed", "place"),
    [
        ({"walltime": "10:00"}, "walltime"),
        ({"environment": "gone"}, "environment"),
        ({"upload": "0" * 32}, "files"),
        ({"template_name": " "}, "template_name"),
        ({"template_name": "a\0"}, "template_name"),
        ({"template_shared": "on", "env": "TOKEN=s3cret"}, "template_shared"),
    ],
)
def test_a_template_with_a_mistake_is_not_saved(client, typed, place):
    assert list(mistakes(client.post(URL, SAVE | typed))) == [(place, 0)]
    assert not Template.objects.exists()


def test_renaming_refuses_a_name_that_is_taken_and_names_stay_text(client, owner):
    one, _ = (Template.objects.create(user=owner, name=it, document={}) for it in "ab")
    url = reverse("template-rename", args=[one.pk])
    assert "already a template" in client.post(url, {"name": "b"}).text
    client.post(url, {"name": jobs.MARKUP, "description": jobs.MARKUP})
    for page in (reverse("templates"), one.get_absolute_url()):
        text = client.get(page).text
        assert "&lt;script&gt;" in text
        assert jobs.MARKUP not in text


def test_a_users_own_are_hidden_even_from_a_superuser(client, owner, teammate):
    theirs = Template.objects.create(user=teammate, name="s3cret", document={})
    for url in (URL, reverse("templates"), reverse("admin:experiments_template_changelist"), API):
        assert "s3cret" not in client.get(url).text
    assert client.get(theirs.get_absolute_url()).status_code == 404
    for name in ("template-rename", "template-delete"):
        assert client.post(reverse(name, args=[theirs.pk]), {"name": "x"}).status_code == 404
    for method in ("get", "patch", "delete"):
        assert getattr(client_of(owner), method)(f"{API}{theirs.pk}/").status_code == 404


def test_everyone_can_use_the_admins_template_and_its_code_but_not_change_it(
    client, visit, outsider, project
):
    keys = "ssh-ed25519 AAAA"
    big = Cluster.objects.create(name="big", scheduler="slurm", host="a.invalid", host_keys=keys)
    create_account(outsider, big, "outsider")
    typed = {"cluster": "big", "project": project.name, "files": file("a.py", "")}
    client.post(URL, SAVE | typed | {"template_shared": "on"})
    template, theirs = Template.objects.get(user=None), visit(outsider)
    opened = as_shown(theirs.get(template.get_absolute_url()))
    theirs.post(URL, opened)
    assert Experiment.objects.get(project__private_to=outsider).upload == template.upload
    for name in ("template-rename", "template-delete"):
        assert theirs.post(reverse(name, args=[template.pk]), {"name": "x"}).status_code == 403
    theirs.post(URL, opened | {"do": "save", "template_shared": "on", "nodes": "2"})
    assert "resources" not in Template.objects.get(user=None).document
    assert outsider.templates.get(name="mine (my copy)").document["resources"] == {"nodes": 2}
    twin = theirs.post(URL, opened | {"do": "save", "template_name": "mine"})
    assert "another name" in mistakes(twin)["template_name", 0]


def test_an_admin_changes_a_template_for_everyone_in_place(client):
    document = {"command": "true", "env": {"PUBLIC": "1"}}
    template = Template.objects.create(name="all", document=document)
    changed = as_shown(client.get(template.get_absolute_url())) | {"do": "save", "nodes": "2"}
    for wrong in ({"env": "PUBLIC=1\nTOKEN=s3cret"}, {"template_shared": []}):
        assert mistakes(client.post(URL, changed | wrong))
    assert "Saved the template all for everyone" in client.post(URL, changed).text
    saved = Template.objects.get()
    assert (saved.user, saved.document["resources"]) == (None, {"nodes": 2})


def test_the_admin_panel_takes_checked_yaml_from_superusers(client, visit):
    url = reverse("admin:experiments_template_add")
    refused = client.post(url, {"name": "gpu", "text": "resources: {gpus: 1}"})
    assert "resources.gpus: unknown key" in refused.text
    typed = {"name": "gpu", "text": "resources:\r\n  gpus_per_node: 1\r\n"}
    client.post(url, typed)
    assert "already a template" in client.post(url, typed).text
    template = Template.objects.get(user=None)
    assert (
        "gpus_per_node: 1"
        in client.get(reverse("admin:experiments_template_change", args=[template.pk])).text
    )
    staff = User.objects.create_user("staff", is_staff=True)
    staff.user_permissions.set(Permission.objects.filter(codename__endswith="_template"))
    assert visit(staff).post(url, typed | {"name": "other"}).status_code == 403


def test_the_api_makes_changes_and_deletes(owner, viewer):
    body = {"name": "t", "document": {"resources": {"nodes": 2}}}
    url = send(viewer, "post", API, body)["Location"]
    assert send(viewer, "post", API, body).json()["errors"][0]["field"] == "name"
    refused = send(viewer, "patch", url, {"document": {"resources": {"nodes": 0}}})
    assert refused.json()["errors"][0]["field"] == "document.resources.nodes"
    assert (
        send(viewer, "patch", url, {"name": "u"}).json().items() >= (body | {"name": "u"}).items()
    )
    assert send(viewer, "post", API, body | {"shared": True}).status_code == 403
    shared = send(owner, "post", API, body | {"shared": True})["Location"]
    listed = client_of(viewer).get(API).json()["results"]
    assert [(it["name"], it["shared"]) for it in listed] == [("t", True), ("u", False)]
    assert [client_of(viewer).delete(it).status_code for it in (shared, url)] == [403, 204]
    assert client_of(owner).delete(shared).status_code == 204
