"""The launchers on this machine. Where the real program is absent, a script shows its arguments."""

import os
import signal
import socket
import subprocess
from itertools import product

import pytest

from clusters import launchers
from clusters.launchers import Launch
from clusters.resources import ResourceError, Resources
from tests.clusters.launchers.calls import KABRE, as_rank, call
from tests.services import program, wait_for

TWO_BY_TWO = Resources(nodes=2, ranks_per_node=2)
OPEN_MPI = "mpirun (Open MPI) 4.0.1"
AWKWARD = "a b; $(touch x) '\"\n"


@pytest.fixture
def start(tmp_path):
    def start(name, launch, *command, hosts="a b", programs=None, **environment):
        (tmp_path / "hosts").write_text("".join(f"{host}\n" for host in hosts.split()))
        for program_name, body in (programs or {}).items():
            (tmp_path / program_name).write_text(f"#!/bin/bash\n{body}\n")
            (tmp_path / program_name).chmod(0o755)
        environment |= {"PATH": f"{tmp_path}:/usr/bin:/bin", "HOME": str(tmp_path)}
        return subprocess.Popen(
            ["bash", "-c", call(name, launch, *command)],
            cwd=tmp_path,
            env=environment | {"QBOARD_HOSTFILE": str(tmp_path / "hosts")},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    return start


def finish(process):
    lines = sorted(process.communicate()[0].splitlines())
    return process.returncode, lines


def local(ranks):
    return Launch(Resources(ranks_per_node=ranks), "direct")


def echoing(version):
    return f'if [ "$1" = --version ]; then echo "{version}"; else echo "${{0##*/}} $*"; fi'


@pytest.mark.parametrize("ranks", [1, 3])
def test_plain_starts_each_rank_once(start, ranks):
    process = start("plain", local(ranks), *as_rank("plain", "echo $rank"))
    assert finish(process) == (0, [str(rank) for rank in range(ranks)])


def test_plain_ends_the_other_ranks_after_a_failure_and_waits_for_them(start, tmp_path):
    script = """
        if [ $rank = 1 ]; then until [ -e ready ]; do sleep 0.02; done; exit 3; fi
        trap 'sleep 0.5; touch saved; exit 9' TERM; touch ready; while :; do sleep 0.02; done
    """
    with start("plain", local(2), *as_rank("plain", script)) as process:
        assert process.wait() == 3
        assert (tmp_path / "saved").exists()


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
def test_plain_outlives_a_signal_to_its_group(start, tmp_path, ranks, number):
    script = "trap 'echo saved; exit 0' TERM USR1; touch ready$rank; while :; do sleep 0.02; done"
    process = start("plain", local(ranks), *as_rank("plain", script))
    wait_for(lambda: len(list(tmp_path.glob("ready*"))) == ranks, "the ranks")
    os.killpg(process.pid, number)
    assert finish(process) == (0, ["saved"] * ranks)


@pytest.mark.service
def test_open_mpi_runs_more_ranks_than_cores_without_a_scheduler(start):
    program("mpirun", "openmpi-bin")
    ranks = min(os.cpu_count() + 1, 9)
    command = as_rank("mpirun", "echo $rank")
    process = start("mpirun", local(ranks), *command, hosts=socket.gethostname())
    assert finish(process) == (0, [str(rank) for rank in range(ranks)])


@pytest.mark.parametrize(
    ("allocator", "slots", "hosts"),
    [("tm", "aabb", ""), ("slurm", "aabb", " --host a:2,b:2"), ("tm", "aaabbb", " --host a:2,b:2")],
)
def test_kabres_line_names_hosts_only_if_torque_cannot_place_the_ranks(
    start, tmp_path, allocator, slots, hosts
):
    (tmp_path / "nodefile").write_text("\n".join(slots) + "\n")
    launch = Launch(TWO_BY_TWO, "torque", tuple(KABRE.split()))
    programs = {"mpirun": echoing(OPEN_MPI), "ompi_info": f"echo ' MCA ras: {allocator} (v2)'"}
    process = start("mpirun", launch, "train", programs=programs, PBS_NODEFILE="nodefile")
    assert finish(process) == (0, [f"mpirun -np 4{hosts} {KABRE} train"])
    assert f'mpirun -np 4 {KABRE} "$@"' in launchers.get("mpirun").command(launch)


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        (OPEN_MPI, "mpirun -np 4 --host a:2,b:2 --bind-to none train"),
        ("HYDRA build details:", "mpirun -np 4 -ppn 2 -f {} train"),
        ("Intel(R) MPI Library for Linux", "mpirun -np 4 -ppn 2 -f {} train"),
        (
            "mpiexec version 1.2 revision 3",
            "mpiexec -n 4 --ppn 2 --hostfile {} --cpu-bind none train",
        ),
        ("Some other MPI", "mpirun -np 4 train"),
    ],
)
def test_mpirun_speaks_the_dialect_that_it_finds(start, tmp_path, version, expected):
    programs = dict.fromkeys(["mpirun", "mpiexec"], echoing(version))
    process = start("mpirun", Launch(TWO_BY_TWO, "cobalt"), "train", programs=programs)
    assert finish(process) == (0, [expected.format(tmp_path / "hosts")])


@pytest.mark.parametrize(("hosts", "slots"), [("a", "a:4"), ("a b c", "a:2,b:1,c:1")])
def test_ranks_are_shared_out_over_the_hosts_that_the_scheduler_gave(start, hosts, slots):
    launch, programs = Launch(TWO_BY_TWO, "gridengine"), {"horovodrun": echoing("")}
    process = start("horovodrun", launch, "train", hosts=hosts, programs=programs)
    assert finish(process) == (0, [f"horovodrun -np 4 -H {slots} train"])


def test_aprun_is_given_the_shape_of_the_run(start):
    launch = Launch(Resources(nodes=2, ranks_per_node=4, cpus_per_rank=16), "cobalt", ("-j", "1"))
    process = start("aprun", launch, "train", programs={"aprun": echoing("")})
    assert finish(process) == (0, ["aprun -b -n 8 -N 4 -d 16 -cc depth -j 1 train"])


@pytest.mark.parametrize(
    ("scheduler", "starter", "flags"),
    [("torque", "pbsdsh", 1), ("pbspro", "pbs_tmrsh", 0), ("cobalt", "ssh", 3)],
)
def test_torchrun_starts_an_agent_on_each_host_with_one_rendezvous(
    start, scheduler, starter, flags
):
    programs = {
        starter: f'shift {flags}; host=$1; shift; cd /; env -i HOST="$host" "$@"',
        "torchrun": 'echo "$HOST $*"',
    }
    code, lines = finish(
        start("torchrun", Launch(TWO_BY_TWO, scheduler), "train", programs=programs)
    )
    port = int(lines[0].split("--master_port=")[1].split()[0])
    rest = f"--nnodes=2 --nproc_per_node=2 --master_addr=a --master_port={port} --no_python train"
    assert (code, lines) == (0, [f"a --node_rank=0 {rest}", f"b --node_rank=1 {rest}"])
    assert 1024 < port < 32768


# Like PBS's own, it wants a host's full name, passes on no variables, and uses no shell.
REMOTE_SHELL = """
    [ "$1" != -h ] || shift
    grep -qx "$1" hosts || exit 255
    cd /; exec env -i STARTED_ON="$1" "${@:2}"
"""
PBS_STARTERS = [("pbspro", "pbs_tmrsh"), ("torque", "pbsdsh")]


@pytest.mark.service
@pytest.mark.parametrize(("scheduler", "starter"), PBS_STARTERS)
@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_mpi_reaches_the_other_nodes_through_pbs(start, request, scheduler, starter, mpi):
    programs = {starter: REMOTE_SHELL, "ssh": "exit 255"}
    if mpi == "mpich":
        programs["mpirun"] = f'exec {request.getfixturevalue("horovod")}/bin/mpirun "$@"'
        flags = ("-localhost", "127.0.0.1")
    else:
        program("mpirun", "openmpi-bin")
        flags = ("--allow-run-as-root", "-mca", "oob_tcp_if_include", "lo")
    launch = Launch(Resources(nodes=2), scheduler, flags)
    command = as_rank("mpirun", "echo $rank $STARTED_ON")
    process = start("mpirun", launch, *command, hosts="a.invalid b.invalid", programs=programs)
    assert finish(process) == (0, ["0 a.invalid", "1 b.invalid"])


@pytest.mark.parametrize(("scheduler", "starter"), PBS_STARTERS)
def test_horovodruns_ssh_goes_through_pbs(start, tmp_path, scheduler, starter):
    ssh = "ssh -o PasswordAuthentication=no b -p 22 -o ConnectTimeout=10"
    remote = """'echo "$STARTED_ON  $PYTHONPATH";' exit 3"""
    programs = {starter: REMOTE_SHELL, "ssh": "exit 255", "horovodrun": f"{ssh} {remote}"}
    launch = Launch(TWO_BY_TWO, scheduler)
    process = start("horovodrun", launch, "train", programs=programs, PYTHONPATH="/a b")
    assert finish(process) == (3, ["b  /a b"])
    assert os.listdir(tmp_path / "hosts.bin") == ["ssh"]


def test_a_job_that_lacks_pbs_commands_keeps_the_real_ssh(start):
    programs = {"ssh": 'echo "ssh $*"', "horovodrun": "ssh b true"}
    process = start("horovodrun", Launch(TWO_BY_TWO, "pbspro"), "train", programs=programs)
    assert finish(process) == (0, ["ssh b true"])


def test_torchrun_does_not_wait_for_a_host_that_the_job_lacks(start, capfd):
    assert finish(start("torchrun", Launch(TWO_BY_TWO, "gridengine"), "train", hosts="a")) == (
        1,
        [],
    )
    assert "needs 2 hosts, and the scheduler gave 1" in capfd.readouterr().err


@pytest.mark.parametrize("name", sorted(set(launchers.NAMES) - {"plain"}))
def test_flags_and_the_command_arrive_as_literal_words(start, tmp_path, name):
    programs = {"srun": 'shift 7; exec "$@"', name: 'printf "%s\\0" "$@" >arguments'}
    launch = Launch(TWO_BY_TWO, "slurm", user_args=(AWKWARD,))
    process = start(name, launch, AWKWARD, programs=programs, SLURM_NODEID="0")
    assert finish(process)[0] == 0
    assert (tmp_path / "arguments").read_text().split("\0").count(AWKWARD) == 2


@pytest.mark.parametrize(
    ("name", "flag", "why"),
    [
        ("mpirun", "-H", "the scheduler supplies the hosts"),
        ("mpirun", "--host=a,b", "the scheduler supplies the hosts"),
        ("mpirun", "-hostfile", "the scheduler supplies the hosts"),
        ("mpirun", "-np", "ranks_per_node"),
        ("horovodrun", "-Ha:2", "the scheduler supplies the hosts"),
        ("srun", "-n4", "ranks_per_node"),
        ("aprun", "-L", "the scheduler supplies the hosts"),
        ("torchrun", "--standalone", "first host"),
        ("plain", "-v", "takes no flags"),
    ],
)
def test_a_flag_that_qboard_sets_is_refused_with_the_reason(name, flag, why):
    with pytest.raises(ResourceError, match=why) as raised:
        launchers.get(name).command(Launch(Resources(), "slurm", user_args=(flag,)))
    assert raised.value.field == "launcher_args"


@pytest.mark.parametrize(
    ("name", "scheduler", "why"),
    [
        ("plain", "slurm", "Choose srun, mpirun"),
        ("plain", "torque", "Choose mpirun"),
        ("srun", "gridengine", "needs Slurm"),
        ("aprun", "direct", "needs a Cray"),
        ("torchrun", "direct", "has one node"),
    ],
)
def test_a_launcher_that_cannot_work_here_is_refused(name, scheduler, why):
    with pytest.raises(ResourceError, match=why):
        launchers.get(name).command(Launch(TWO_BY_TWO, scheduler))


@pytest.mark.service
def test_every_launchers_bash_passes_shellcheck():
    functions = []
    for name, scheduler, nodes in product(launchers.NAMES, ("slurm", "torque"), (1, 2)):
        if (name, nodes) != ("plain", 2) and (name, scheduler) != ("srun", "torque"):
            launch = Launch(Resources(nodes=nodes, ranks_per_node=2), scheduler)
            body = launchers.get(name).command(launch)
            functions.append(f"{name}_{scheduler}_{nodes}() {{\n{body}\n}}\n")
    shellcheck = [program("shellcheck", "shellcheck"), "--shell=bash", "--severity=warning", "-"]
    result = subprocess.run(shellcheck, input="".join(functions), capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
