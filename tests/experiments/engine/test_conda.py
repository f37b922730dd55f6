"""conda in the set-up and in the command, and what else the set-up passes on."""

import pytest

from tests.cast import logs

pytestmark = pytest.mark.slow

# Like conda, it refuses `activate` unless a shell function asks for the changes.
CONDA = """\
#!/bin/bash
case "$1 $2" in
  "shell.posix activate")
    [ "$3" = ml ] || { echo "Could not find conda environment: $3" >&2; exit 1; }
    echo "export CONDA_DEFAULT_ENV='$3' CONDA_EXE='$0'" ;;
  "activate "*) echo "Run 'conda init' before 'conda activate'" >&2; exit 1 ;;
  *) echo "conda $*" ;;
esac
"""
BASHRC = """\
case $- in
    *i*) ;;
      *) return;;
esac
# >>> conda initialize >>>
__conda_setup="$('{conda}' 'shell.bash' 'hook' 2> /dev/null)"
# <<< conda initialize <<<
"""
SHOW = 'echo "in $CONDA_DEFAULT_ENV"'


@pytest.fixture
def home(tmp_path, monkeypatch):
    conda = tmp_path / "some where/bin/conda"
    conda.parent.mkdir(parents=True)
    conda.write_text(CONDA)
    conda.chmod(0o755)
    (tmp_path / ".bashrc").write_text(BASHRC.format(conda=conda))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("CONDA_EXE", raising=False)


def test_conda_is_found_behind_a_bashrc_that_returns_early(submit, drive, home):
    ways = ["source ~/.bashrc; conda activate ml", "source activate ml"]
    files = {"run.sh": f"set -eu\n{ways[0]}\n{SHOW}\n"}
    working = [
        *(submit(SHOW, setup=way) for way in ways),
        *(submit(f"{way}; {SHOW}") for way in ways),
        submit("bash run.sh", files),
    ]
    wrong = [submit(SHOW, setup="conda activate other"), submit(f"conda activate other; {SHOW}")]
    drive()
    assert [logs(it.runs.get()) for it in working] == [["in ml\n"]] * len(working)
    runs = [it.runs.get() for it in wrong]
    assert [run.reason for run in runs] == ["setup", "exit_code"]
    assert all("Could not find conda environment: other" in run.message for run in runs)


def test_the_setups_functions_and_variables_reach_every_rank(submit, drive):
    setup = """shopt -s extglob
        words=(one 'two three') nodes=$'4\\n5'
        hidden() { :; }
        shared() { echo shared; }; export -f shared
        eval 'greet() { case $1 in +([0-9])) echo "$1 ${words[1]} $nodes";; esac; }'"""
    command = "greet $QBOARD_RANK; bash -c 'shared; type -t hidden || echo not here'"
    run = submit(command, setup=setup, resources={"ranks_per_node": 2}).runs.get()
    drive()
    assert logs(run) == [f"{rank} two three 4\n5\nshared\nnot here\n" for rank in (0, 1)]
