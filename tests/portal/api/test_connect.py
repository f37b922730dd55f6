"""Who may connect by an alias, and users' own environments."""

import pytest
from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.test import Client
from django.urls import reverse

from clusters import presets
from clusters.connections.accounts import create_account
from clusters.models import Account, Cluster
from experiments.services import submission
from experiments.spec import SpecError
from portal.users import tokens
from tests.clusters.pages import client_of, text_of

OWN = "/api/v1/personal-environments/"
TOKEN_LINE = "export HF_TOKEN=hf_" + "aB3dE5" * 6


def send(user, method, route, body=None):
    client = Client(headers={"Authorization": f"Bearer {tokens.issue(user, 'test')[1]}"})
    return getattr(client, method)(route, body, "application/json")


def test_only_the_user_who_runs_the_portal_reaches_its_ssh(ada, root, settings, tmp_path):
    settings.HOME, marker, config = tmp_path, tmp_path / "ran", tmp_path / "config"
    config.write_text(f'Match exec "touch {marker}"\nHostName 127.0.0.1\nPort 1\n')
    body = {"alias": "hpc", "ssh_config": str(config)}
    assert send(root, "post", "/api/v1/connect/", body).status_code == 403  # a shared service
    (tmp_path / "token").write_text(tokens.issue(root, "qboard serve")[1])
    for user in (ada, User.objects.create_superuser("other")):
        assert send(user, "post", "/api/v1/connect/", body).status_code == 403
        client_of(user).post(reverse("connect"), {"form": "alias", "alias-alias": "hpc"})
    for alias in ("-oProxyCommand=x", "a b", "a;b@hpc", ""):
        assert send(root, "post", "/api/v1/connect/", body | {"alias": alias}).status_code == 400
    assert not marker.exists()
    assert not Cluster.objects.exists()

    first, second = (send(root, "post", "/api/v1/connect/", body).json() for _ in range(2))
    assert (first["id"], first["kind"]) == (second["id"], "self_test")
    assert marker.exists()
    cluster = Cluster.objects.get()
    assert str(config) not in presets.export(cluster)
    changed = send(root, "patch", f"/api/v1/clusters/{cluster.pk}/", {"own_ssh": {"config": "/a"}})
    assert changed.status_code == 400


@pytest.fixture
def mine(ada):
    cluster = Cluster.objects.create(
        name="site", scheduler="slurm", transport="ssh", host="127.0.0.1", host_keys="pinned"
    )
    cluster.environments.create(name="torch", modules="shared/1", is_default=True)
    return create_account(ada, cluster, "ada")


def script(user, **keys):
    return submission.preview(user, {"name": "a", "cluster": "site", "command": "x"} | keys).script


def test_an_own_environment_is_used_by_its_owner_alone(ada, root, mine):
    create_account(root, mine.cluster, "root")
    body = {"cluster": "site", "name": "pytorch-2.3", "modules": "module load a/1 b/2\r\nml c"}
    made = send(ada, "post", OWN, body | {"venv": "$SCRATCH/v/bin/activate"}).json()
    assert made["modules"] == "a/1\nb/2\nc"
    assert "qboard_module b/2" in script(ada, environment="pytorch-2.3")
    assert '"${SCRATCH:?is not set on the cluster}"/v/bin/activate' in script(
        ada, environment="pytorch-2.3"
    )
    assert "shared/1" in script(ada)
    with pytest.raises(SpecError, match=r"no environment pytorch-2\.3\. Choose from torch\.$"):
        script(root, environment="pytorch-2.3")
    for user, is_shown in ((ada, True), (root, False)):
        assert ("pytorch-2.3" in client_of(user).get(reverse("submit")).text) == is_shown
        assert ("pytorch-2.3" in client_of(user).get(OWN).text) == is_shown
    template = {"name": "t", "document": {"cluster": "site", "environment": "pytorch-2.3"}}
    assert send(ada, "post", "/api/v1/templates/", template).status_code == 201

    send(ada, "patch", f"{OWN}{made['id']}/", {"is_default": True})
    assert "qboard_module b/2" in script(ada)
    send(ada, "post", OWN, body | {"name": "torch", "modules": "own/1", "is_default": True})
    assert "own/1" in script(ada)
    assert "shared/1" in script(root, environment="torch")
    leaky = send(ada, "patch", f"{OWN}{made['id']}/", {"setup": TOKEN_LINE})
    assert "holds a credential" in leaky.json()["detail"]
    assert "already have" in send(ada, "post", OWN, body).json()["detail"]
    assert "no account on x" in send(ada, "post", OWN, body | {"cluster": "x"}).json()["detail"]


def test_environments_are_kept_on_a_page(ada_client, root, mine):
    form = {"account": mine.pk, "name": "mine", "modules": "module purge", "setup": "a\r\nb"}
    refused = ada_client.post(reverse("environments"), form)
    assert "Put commands in the set-up script" in text_of(refused)
    leaky = ada_client.post(reverse("environments"), form | {"modules": "", "setup": TOKEN_LINE})
    assert "holds a credential" in text_of(leaky)
    others = create_account(root, mine.cluster, "root")
    ada_client.post(reverse("environments"), form | {"modules": "", "account": others.pk})
    assert not others.environments.exists()
    page = ada_client.post(reverse("environments"), form | {"modules": "cuda"}, follow=True)
    assert "mine site cuda" in text_of(page)
    saved = mine.environments.get(setup="a\nb")
    ada_client.post(reverse("personal-environment", args=[saved.pk]), form | {"modules": "rocm"})
    assert mine.environments.get().modules == "rocm"
    ada_client.post(reverse("personal-environment-delete", args=[saved.pk]))
    assert not mine.environments.exists()


@pytest.mark.parametrize(
    ("model", "field", "good", "bad"),
    [
        (Cluster, "host", ["a.example.org", "my_alias", "::1", "fe80::1"], ["a:22", "a@b", "-a"]),
        (
            Account,
            "workdir",
            ["$SCRATCH/qboard", "${WORK}/{user}", "/scratch/$USER/q", "$HOME"],
            ["$USER/q", "/a/$OTHER", "$(id)/q", "${A:-x}/q", "$A b"],
        ),
    ],
)
def test_hosts_and_work_directories_are_checked_when_typed(model, field, good, bad):
    check = model._meta.get_field(field).run_validators
    for text in good:
        check(text)
    for text in bad:
        with pytest.raises(ValidationError):
            check(text)
