"""Directives are read by their own scheduler's rules."""

import pytest

from clusters.schedulers.scripts import dialects_in


def read(lines, **site):
    text = f"#!/bin/bash\n{lines}\ntrue\n"
    return dialects_in(text)[0].read(text, site)


def passed(lines):
    return [option.typed for option in read(lines).passed]


@pytest.mark.parametrize(
    ("line", "seconds"),
    [
        ("#SBATCH -t 90", 5400),
        ("#SBATCH -t10:00", 600),
        ("#SBATCH --time 0:30", 60),
        ("#SBATCH --time='1:02:00'# a comment", 3720),
        ("#SBATCH --time=2-12", 60 * 3600),
        ("#SBATCH -t 5\n#SBATCH --time=1-0:30", 88200),
        ("#SBATCH -t 5 --time=UNLIMITED", None),
        ("#PBS -l walltime=90", 90),
        ("  #PBS -lnodes=1:ppn=2,walltime=10:00 # a comment", 600),
        ("#PBS -q a \\\n  -l walltime=1:00:00:00", 86400),
        ("#$ -l h_rt=90", 90),
        ("echo first\n#$ -l h_vmem=1G,h_rt=1::5", 3605),
        ("#$ -soft -l h_rt=90", None),
        ("#COBALT -t 10:00", 36000),
        ("#COBALT -n 1 --time=30", 1800),
    ],
)
def test_walltimes(line, seconds):
    assert read(line).walltime == seconds


@pytest.mark.parametrize(
    ("lines", "size"),
    [
        ("#SBATCH -N2 -n 8 -c4 --gres=gpu:a100:2 --mem=16G", (2, 4, 4, 2, 16384, True)),
        ("#SBATCH --nodes 2 --gpus=8 --mem-per-gpu=1000", (2, 1, 1, 4, 4000, True)),
        ("#SBATCH --gres=gpu --cpus-per-t=2 --mem-per-cpu=2gb", (1, 1, 2, 1, 4096, True)),
        ("#SBATCH -n 64 --mem=0", (1, 64, 1, 0, None, False)),
        ("#PBS -l select=2:ncpus=8:mpiprocs=2:ngpus=1:mem=4gb", (2, 2, 4, 1, 4096, False)),
        ("#PBS -l nodes=a.x:ppn=4:gpus=2+b.x:ppn=4,mem=4gb", (2, 4, 1, 2, 2048, True)),
        ("#$ -pe smp 4 -l h_vmem=2G -l gpu=1", (1, 1, 4, 1, 8192, True)),
        ("#$ -pe mpi 16-32", (1, 16, 1, 0, None, False)),
        ("#COBALT -n 128", (128, 1, 1, 0, None, True)),
    ],
)
def test_sizes(lines, size):
    it = read(lines)
    per_node = it.ranks_per_node, it.cpus_per_rank, it.gpus_per_node, it.memory_mb
    assert (it.nodes, *per_node, it.has_exact_nodes) == size


@pytest.mark.parametrize(
    ("lines", "indices", "throttle"),
    [
        ("#SBATCH -a 0-3", (0, 1, 2, 3), None),
        ("#SBATCH --array=9,1-7:3,4%2", (1, 4, 7, 9), 2),
        ("#PBS -J 2-6:2\n#PBS -W max_run_subjobs=1", (2, 4, 6), 1),
        ("#PBS -t 1,5-6%2", (1, 5, 6), 2),
        ("#$ -tc 3\n#$ -t 1-10:4", (1, 5, 9), 3),
    ],
)
def test_arrays(lines, indices, throttle):
    header = read(lines)
    assert (header.array.indices, header.array.throttle, header.passed) == (indices, throttle, [])


def test_what_qboard_does_not_set_itself_passes_as_it_was_typed():
    assert passed(
        '#SBATCH -J a -o b -D c -p gpu,cpu --comment="a # b" --exclusive # c\n'
        "##SBATCH --hold\n\n#SBATCH --signal=B:USR1@60 -d afterok:7 --export=NONE --wait"
    ) == [
        "-p gpu,cpu",
        '--comment="a # b"',
        "--exclusive",
        "--signal=B:USR1@60",
        "-d afterok:7",
        "--export=NONE",
    ]
    assert passed('#PBS -N a -j oe -V -p -5 -l walltime=5,filesystems=home:eagle -v "A=1,B=2"') == [
        "-V",
        "-p -5",
        "-l filesystems=home:eagle",
        '-v "A=1,B=2"',
    ]
    assert passed("#$ -cwd -S /bin/sh -soft -l a=1 -hard -l b=2 -q x@n1 -hold_jid 7") == [
        "-soft -l a=1 -hard",
        "-l b=2",
        "-q x@n1",
        "-hold_jid 7",
    ]


@pytest.mark.parametrize(
    "lines",
    [
        "#SBATCH -N1\nset -e\n#SBATCH -t 5",
        "#SBATCH -N1\n\n #SBATCH -t 5",
        "#PBS -V\ncd a\n#PBS -l walltime=5",
        "#COBALT -n 1\n\n#COBALT -t 5",
    ],
)
def test_a_directive_that_the_scheduler_would_not_read_is_pointed_out(lines):
    header = read(lines)
    assert header.walltime is None
    assert "on line 4 has no effect" in header.notes[0]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("#SBATCH --array=5-1", "is not an array"),
        ("#SBATCH --array=1-9%", "is not an array"),
        ("#SBATCH --array=0-999999999", "more than 100,000 tasks"),
        ("#SBATCH -J my job", "takes one value"),
        ("#SBATCH --comment='a", "quote that is not closed"),
        ("#SBATCH –nodes=2", "word processor's dash"),
        ("#SBATCH --nodes={{n}}", "cannot have a placeholder"),
        ("#SBATCH hetjob\n#SBATCH -N1", "heterogeneous"),
        ("#PBS -I", "as a batch job"),
    ],
)
def test_a_wrong_directive_is_refused_with_its_line(lines, cause):
    with pytest.raises(ValueError, match=f"^line 2: .*{cause}"):
        read(lines)


def test_code_that_is_commented_out_is_no_directive():
    assert dialects_in("#!/bin/bash\n#$PYTHON a.py\n#$ python a.py\ntrue") == []
