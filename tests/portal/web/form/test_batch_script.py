import pytest
from playwright.sync_api import expect

from clusters.connections.accounts import create_account
from clusters.models import Cluster
from experiments.models import Experiment
from tests.services.browser import sign_in

pytestmark = [pytest.mark.service, pytest.mark.slow, pytest.mark.django_db(transaction=True)]

expect.set_options(timeout=60_000)  # only ends a test that hangs

SCRIPT = "#!/bin/bash\n#SBATCH -J mnist -N2 -t 90\n\nsrun python train.py <in.txt"


def test_a_script_is_loaded_submitted_and_cloned(live_server, account, page, tmp_path):
    cluster = Cluster.objects.create(name="hpc", transport="local", scheduler="slurm")
    create_account(account.user, cluster, "owner")
    (tmp_path / "job.sbatch").write_text(SCRIPT, newline="\r\n")
    sign_in(page, live_server.url, account.user)
    page.goto(f"{live_server.url}/experiments/new/")
    page.get_by_label("Cluster", exact=True).select_option("local")
    page.get_by_label("No code").check()
    page.get_by_label("Batch script").check()
    page.set_input_files("[name=script_file]", tmp_path / "job.sbatch")
    expect(page.get_by_label("Script", exact=True)).to_have_value(SCRIPT)
    expect(page.locator("#id_script_error")).to_contain_text("needs srun")
    page.get_by_label("Cluster", exact=True).select_option("hpc")
    expect(page.locator("#preview")).to_contain_text("#SBATCH -N2")
    page.get_by_role("button", name="Submit").click()
    page.wait_for_url("**/runs/*/")
    page.get_by_text("job.sbatch").click()
    expect(page.locator("#record")).to_contain_text("train.py <in.txt")
    experiment = Experiment.objects.get()
    assert (experiment.name, experiment.site["run"]["walltime"]) == ("mnist", 5400)
    page.goto(f"{live_server.url}/experiments/new/?clone={experiment.pk}")
    expect(page.get_by_label("Script", exact=True)).to_have_value(SCRIPT)
    expect(page.get_by_label("Its file name")).to_have_value("job.sbatch")
    page.goto("about:blank")
    assert (page.errors, page.outside_requests) == ([], [])
