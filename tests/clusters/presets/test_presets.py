from pathlib import Path

import pytest
from click.testing import CliRunner
from django.core.files.uploadedfile import SimpleUploadedFile
from django.forms.models import model_to_dict
from django.urls import reverse
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from clusters import presets, schedulers
from clusters.connections import accounts
from clusters.models import Cluster, Environment
from clusters.transports.keys import generate_key
from qboard.cli import preset
from tests.clusters.pages import text_of

pytestmark = pytest.mark.django_db
MINIMAL = "name: a\nscheduler: slurm\n"


def described(cluster):
    rows = [cluster, *cluster.queues.all(), *cluster.environments.all()]
    own = model_to_dict(cluster, exclude=["id", "name"])
    return [own, *(model_to_dict(row, exclude=["id", "cluster"]) for row in rows[1:])]


def copy_of(cluster):
    copy = presets.load(presets.export(cluster).encode(), name="copy")
    return Cluster.objects.get(pk=copy.pk)


def test_each_scheduler_has_a_generic_preset():
    assert set(schedulers.NAMES) <= set(presets.names())


@pytest.mark.parametrize("name", presets.names())
def test_a_preset_names_no_host_and_loads_back_equal(name):
    cluster = presets.load(presets.shipped(name))
    assert "fill in its host" in cluster.unfilled
    assert described(copy_of(cluster)) == described(cluster)


def test_an_export_holds_the_host_keys_and_nothing_of_accounts(ada):
    cluster = Cluster.objects.create(
        name="no", scheduler="slurm", host="0123", host_keys=generate_key()[1], paused=True
    )
    accounts.create_account(ada, cluster, "lovelace")
    assert "lovelace" not in presets.export(cluster)
    assert described(copy_of(cluster)) == described(cluster)


@settings(
    max_examples=60,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.text("a1 \t\n:#'\"\\-~é\x85\u2028\ufeff\x1b\u201c"))
def test_any_setup_text_loads_back_equal(text):
    Cluster.objects.all().delete()
    cluster = Cluster.objects.create(name="a", scheduler="slurm")
    Environment.objects.create(cluster=cluster, name="e", setup=text)
    assert copy_of(cluster).environments.get().setup == text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(encoding):
    text = presets.shipped("kabre").decode().replace("\n", "\r\n")
    saved = presets.load(text.encode(encoding), name="saved")
    assert described(saved) == described(presets.load(presets.shipped("kabre")))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "empty"),
        ("- a", "line 1: Expected lines"),
        ("name: [a", "line 1: did not find expected"),
        ("[" * 5000, "nested more than"),
        ("name: a", "scheduler: This field cannot be blank"),
        ("name: a\nscheduler: lsf", "line 2: scheduler: .*slurm"),
        (MINIMAL + "name: b", "line 3: .name. is already given on line 1"),
        (MINIMAL + "hots: x", "line 3: .*Did you mean host"),
        (MINIMAL + "port: 2.5", "line 3: port: .*integer"),
        (MINIMAL + "max_jobs: 99999999999999999999999", "line 3: max_jobs"),
        (MINIMAL + "paused: maybe", "true or false"),
        (MINIMAL + 'description: "\\0"', "not text"),
        (MINIMAL + "directives: [\u201c--qos=a\u201d]", "curly quote"),
        (MINIMAL + "queues: &q [*q]", "no earlier anchor"),
        (MINIMAL + "queues:\n- name: q\n  max_walltime: 10:00", "line 5: .*HH:MM:SS"),
        (MINIMAL + "queues:\n- name: q\n  max_walltime_by_nodes: 9-1 1:00:00", "line 5: .*range"),
        (MINIMAL + "queues:\n- name: q\n- name: q", "line 5: .*already exists"),
    ],
    ids=lambda text: text[-25:],
)
def test_a_bad_preset_names_its_fault_and_stores_nothing(text, said):
    with pytest.raises(presets.PresetError, match=said):
        presets.load(text.encode())
    assert not Cluster.objects.exists()


def test_the_admin_loads_and_exports(root_client):
    url = reverse("admin:clusters_cluster_presets")
    page = root_client.post(url, {"preset": "kabre", "host": "login.invalid"}, follow=True)
    assert "give queue FILL-IN-gpu its real name" in text_of(page)
    cluster = Cluster.objects.get()
    exported = root_client.get(reverse("admin:clusters_cluster_export", args=[cluster.pk])).content

    def upload(**fields):
        return root_client.post(url, {"file": SimpleUploadedFile("k.yaml", exported), **fields})

    assert "already a cluster kabre" in text_of(upload())
    upload(name="second")
    assert described(Cluster.objects.get(name="second")) == described(cluster)


def test_the_command_lists_loads_and_exports(tmp_path):
    def run(*arguments):
        return CliRunner().invoke(preset.command, arguments)

    assert "Cray XC40" in run("list").output
    assert "fill in its host" in run("load", "theta").output
    file = tmp_path / "theta.yaml"
    file.write_bytes(run("export", "theta").stdout_bytes)
    assert run("load", str(file)).exit_code == 2
    assert run("load", str(file), "--name", "again").exit_code == 0
    assert described(Cluster.objects.get(name="again")) == described(Cluster.objects.last())
    assert [run(verb, "nonesuch").exit_code for verb in ("load", "export")] == [2, 2]


def test_the_manual_has_a_preset_that_loads_and_every_option():
    manual = (Path(__file__).parents[3] / "docs/clusters.md").read_text()
    example = manual.partition("```yaml\n")[2].partition("```")[0]
    assert presets.load(example.encode()).queues.get().max_nodes == 4
    for name in schedulers.NAMES:
        for option in schedulers.get(name).options:
            assert f"| `{name}` | `{option}` |" in manual
