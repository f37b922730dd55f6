"""What a real job records of its Python, its modules, its image and its GPUs."""

import subprocess
import sys

import pytest

from experiments.models.provenance import AttemptRecord, Record
from tests.cast import logs
from tests.experiments.engine.test_environments import default, write

SLOW = "import time; time.sleep(0.4)\n"
NVIDIA = """#!/bin/sh
echo "0, GPU-aaaa-1, NVIDIA T400 4GB, 550.54.15"
echo "1, GPU-bbbb-2, NVIDIA A100-SXM4-80GB, 550.54.15"
"""


def make_venv(path, python=sys.executable, **versions):
    subprocess.run([python, "-m", "venv", "--without-pip", path], check=True)
    [site] = path.glob("lib/*/site-packages")
    for name, version in versions.items():
        add_package(site, name, version)
    return site


def add_package(folder, name, version):
    info = folder / f"{name.lower()}-{version}.dist-info"
    write(info / "METADATA", f"Name: {name}\nVersion: {version}\n\nName: no\n")
    write(info / "direct_url.json", '{"url": "https://ada:planted-secret@git.invalid/a.git"}')


@pytest.fixture
def provenance(client, owner):
    client.force_login(owner)

    def provenance(experiment):
        run = experiment.runs.first()
        assert run.state == "succeeded", (run.message, logs(run))
        reply = client.get(f"/api/v1/runs/{run.pk}/provenance/")
        assert reply.status_code == 200
        assert "planted-secret" not in reply.text
        return reply.json()

    return provenance


def test_the_packages_are_those_of_the_python_that_ran(submit, drive, provenance, tmp_path):
    env, other = tmp_path / "my env", tmp_path / "other"
    make_venv(env, Torch="2.1.0+cu118", numpy="1.26.4")
    site = make_venv(other, numpy="2.0.0")
    write(site / "pip.py", SLOW)
    add_package(tmp_path / "lib", "numpy", "1.0")
    python, start = f"'{env}/bin/python'", f"source '{env}/bin/activate'"
    wrapper = f"import subprocess; subprocess.run([{python}, 'slow.py'])"
    files = {"quick.py": "", "slow.py": SLOW, "wrapper.py": wrapper.replace("slow", "slower")}
    files["slower.py"] = SLOW * 3
    expected = {"numpy": "1.26.4", "Torch": "2.1.0+cu118"}
    commands = {
        f"{start} && python quick.py": expected,
        f"{python} quick.py": expected,
        f"{other}/bin/python -m pip && {python} quick.py": expected,
        f"{other}/bin/python quick.py; {python} slower.py; {other}/bin/python quick.py": expected,
        f"{other}/bin/python wrapper.py": expected,
        f"{start}; PYTHONPATH={tmp_path}/lib python slow.py": expected | {"numpy": "1.0"},
        f"PYTHONPATH={tmp_path}/lib {python} -I slow.py": expected,
        "true": {},
    }
    experiments = {command: submit(command, files) for command in commands}
    in_setup = submit("python quick.py", files, setup=start)
    drive()
    assert {it: provenance(one)["packages"] for it, one in experiments.items()} == commands
    found = provenance(in_setup)
    version = sys.version.split()[0]
    assert found["python"] == {"executable": f"{env}/bin/python", "version": version}
    assert (found["packages"], found["other_pythons"], found["gpus"]) == (expected, [], [])
    assert found["outside_scripts"] == []
    assert found["hosts"] == in_setup.runs.get().attempts.get().hosts != []


def test_the_program_finds_its_path_and_its_own_sitecustomize_as_they_were(
    submit, drive, provenance, tmp_path
):
    make_venv(tmp_path / "env", numpy="1.26.4")
    write(tmp_path / "lib/sitecustomize.py", "print('own')")
    write(tmp_path / "profile", "export PYTHONPATH=$PYTHONPATH:/extra")
    show = "import os, sys; print(os.environ.get('PYTHONPATH'), sys.path[1:], sorted(sys.modules))"
    write(
        tmp_path / "show.py", show.replace("sorted(sys.modules)", "'sitecustomize' in sys.modules")
    )
    python = f"{tmp_path}/env/bin/python {tmp_path}/show.py"
    cases = [
        (f"cd /; {python}", {}),
        (f"cd /; {python}", {"PYTHONPATH": f"{tmp_path}/lib"}),
        (f"cd /; source {tmp_path}/profile; {python}", {}),
        ('echo "${PYTHONPATH:-none}"', {}),
    ]
    experiments = [submit(command, env=env) for command, env in cases]
    drive()
    for experiment, (command, env) in zip(experiments, cases, strict=True):
        plain = subprocess.run(
            ["/bin/bash", "-c", command], env=env, capture_output=True, text=True
        )
        assert logs(experiment.runs.get()) == [plain.stdout]
    assert [provenance(it)["packages"] for it in experiments[:3]] == [{"numpy": "1.26.4"}] * 3
    assert provenance(experiments[0])["outside_scripts"] == [f"{tmp_path}/show.py"]


def test_equal_runs_share_one_record(submit, drive, tmp_path):
    make_venv(tmp_path / "env", numpy="1.26.4")
    command = f"{tmp_path}/env/bin/python -c pass"
    packed = {"pack": {"nodes": 1, "walltime": "5m"}, "resources": {"walltime": "1m"}}
    submit(command, plan=[{"seed": seed} for seed in range(3)], **packed)
    submit(command)
    drive()
    assert AttemptRecord.objects.count() == 4
    assert Record.objects.exclude(uses=None).count() == 1


def test_a_container_with_a_clean_environment(submit, drive, provenance, account, tmp_path):
    make_venv(tmp_path / "inside", jax="0.4.30")
    add_package(tmp_path / "opt", "flax", "0.8.5")
    variables = f"PATH={tmp_path}/inside/bin:/bin PYTHONPATH={tmp_path}/opt"
    write(tmp_path / "bin/apptainer", f'#!/bin/bash\nexec env -i {variables} "${{@:5}}"\n')
    write(tmp_path / "my image.sif", "image")
    image = str(tmp_path / "my image.sif")
    default(account.cluster, container=image, setup=f"PATH={tmp_path}/bin:$PATH")
    experiment = submit("python -c pass")
    drive()
    found = provenance(experiment)
    assert found["packages"] == {"flax": "0.8.5", "jax": "0.4.30"}
    assert (found["image"], found["image_bytes"]) == (image, 5)


def test_a_running_run_has_its_record_and_a_hung_tool_holds_up_nothing(
    submit, drive, provenance, tmp_path
):
    write(tmp_path / "hung/nvidia-smi", f"#!/bin/sh\necho $$ >>{tmp_path}/pids\nexec sleep 600\n")
    make_venv(tmp_path / "env", numpy="1.26.4")
    wait = f"import os, time\nwhile not os.path.exists('{tmp_path}/over'): time.sleep(0.05)"
    setup = f"PATH={tmp_path}/hung:{tmp_path}/env/bin:$PATH"
    experiment = submit("python wait.py", {"wait.py": wait}, setup=setup)
    drive(lambda: Record.objects.filter(data__icontains="numpy").exists())
    (tmp_path / "over").touch()
    drive()
    found = provenance(experiment)
    assert (found["packages"], found["gpus"]) == ({"numpy": "1.26.4"}, [])


@pytest.mark.service
@pytest.mark.slow
@pytest.mark.parametrize("line", ["", "export PYTHONPATH=$PWD"])
def test_a_batch_script_that_loads_a_module_and_calls_srun(
    submit, drive, connect, provenance, slurm, line
):
    env = slurm.cluster.modulefiles.parent / f"provenance-{len(line)}"
    make_venv(env, "/usr/bin/python3", numpy="1.26.4")
    write(slurm.cluster.modulefiles / "ml/1", f"#%Module\nprepend-path PATH {env}/bin\n")
    connect(slurm)
    script = f"#!/bin/bash -l\n#SBATCH -N 1\nmodule load ml/1\n{line}\nsrun python slow.py\n"
    experiment = submit(None, {"slow.py": SLOW * 2}, cluster="slurm", script=script)
    drive()
    found = provenance(experiment)
    assert (found["packages"], found["modules"]) == ({"numpy": "1.26.4"}, ["ml/1"])


@pytest.mark.service
@pytest.mark.slow
@pytest.mark.parametrize(("scheduler", "launcher"), [("slurm", "srun"), ("gridengine", "mpirun")])
def test_on_two_nodes_of_a_real_scheduler(
    submit, drive, connect, provenance, request, tmp_path, scheduler, launcher
):
    site = request.getfixturevalue(scheduler)
    home = site.cluster.modulefiles.parent / f"provenance-{scheduler}"
    write(home / "bin/nvidia-smi", NVIDIA)
    write(site.cluster.modulefiles / "driver/550", f"#%Module\nprepend-path PATH {home}/bin\n")
    add_package(home / "lib", "horovod", "0.28.1")
    default(connect(site).cluster, modules="driver/550")
    experiment = submit(
        "/usr/bin/python3 -c pass",
        cluster=scheduler,
        launcher=launcher,
        resources={"nodes": 2},
        env={"PYTHONPATH": f"{home}/lib", "CUDA_VISIBLE_DEVICES": "GPU-bbbb"},
    )
    drive()
    found = provenance(experiment)
    assert (found["modules"], found["packages"]["horovod"]) == (["driver/550"], "0.28.1")
    assert len(found["hosts"]) == 2
    hosts = sorted(host.partition(".")[0] for host in found["hosts"])
    model = "NVIDIA A100-SXM4-80GB"
    assert found["gpus"] == [{"model": model, "driver": "550.54.15", "hosts": hosts}]
