"""A failing part fails a command, unless the command handles it. Each case is run by bash."""

import subprocess
import sys
from pathlib import Path

import pytest

from experiments import remote
from experiments.spec.checks import with_checks

FILES = {
    "crash": "#!/bin/sh\necho training\nexit ${1:-3}\n",
    "activate": "false\nconda() { false; grep x /no/file 2>/dev/null; ENV=$2; }\nexport A=1\n",
    ".bashrc": "[ -f /no/file ] && echo never\n",
    "chatty": f"#!{sys.executable} -S\nwhile True: print('line', flush=True)\n",
}


@pytest.fixture
def bash(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    (tmp_path / "ranks").mkdir()
    environment = {
        "PATH": f"{tmp_path}:/usr/bin:/bin",
        "QBOARD_BIN": str(Path(remote.__file__).parent),
        "QBOARD_ATTEMPT_DIR": str(tmp_path),
        "QBOARD_RANK": "0",
    }
    options = {"cwd": tmp_path, "env": environment, "text": True, "timeout": 60}
    return lambda text: subprocess.run(["bash", "-c", text], capture_output=True, **options)


@pytest.mark.parametrize(
    "command",
    [
        "crash | tee out.log",
        "crash 2>&1 | cat |& tee out.log",
        "crash | grep -v training",
        "crash | head -5",
        "crash 1 | crash 3",
        "crash; echo after",
        "crash # it's a comment\n\necho after",
        "crash \\\n  3\necho after",
        "crash && echo after\necho after",
        "true && crash &&\n echo after; echo after",
        "[ -d . ] && crash; echo after",
        "false || crash; echo after",
        "crash | tee log && echo after",
        "time crash | cat; echo after",
        "A=1 crash >log 2>&1; echo after",
        "x=$(crash); echo after",
        "for seed in 0 3 0; do crash $seed; done; echo after",
        "for ((i = 0; i < 2; i++)) do crash && echo after; done",
        "for seed in 3 0; do crash $seed; done | tee log",
        "for try in 1 2; do crash && break; sleep 0; done; echo after",
        "for try in 1 2; do crash | cat && break; done >log 2>&1 && echo after",
        "for try in 1 2; do crash && break; sleep 0; done | tee log",
        "for s in 3 0; do for try in 1 2; do crash $s && break; done; done; echo after",
        "echo 3 | while read -r code; do crash $code; [ -f x ] && echo; done; echo after",
        "(crash; echo after); echo after",
        "(cd . && crash && echo after)\necho after",
        "{ crash; echo after; } 2>&1 | tee log",
        "if true; then crash; echo after; fi",
        "if false; then :; elif false; then :; else crash; echo after; fi",
        "case a in (b|c) ;; a) crash; echo after ;; esac",
        "train() { crash; echo after; }; train",
        "function train {\n crash | cat\n}\ntrain && echo after\necho after",
        "train() { return 3; }; train; echo after",
        "crash <<'END' | cat\nit's; done)\nEND\necho after",
        "crash & wait",
        "[ -d . ] && crash & wait",
        "crash & crash 0 & sleep 0.1; wait; echo after",
        "for code in 0 3 0; do crash $code & done; wait",
        "crash | tee log & wait",
        "crash && echo after & wait",
        "crash & a=$!; crash 0 & wait $a $!",
        "sleep 60 & m=$!; crash & kill $m; wait",
        "(crash & wait); echo after",
        "crash; echo after $?",
        'crash; code=$?; echo "after $code"',
        "crash | tee log; code=$?; exit $code",
        "crash | tee log || exit $?",
        "set +e; false; set -e; crash | cat; echo after",
        "(set +e); crash; echo after",
        "set -euo pipefail; crash && echo after; echo after",
        "set -u; crash & wait",
        "coproc true; crash | cat; echo after",
    ],
)
def test_a_failing_part_ends_the_command_with_its_code(bash, command):
    done = bash(with_checks(command))
    assert (done.returncode, "after" in done.stdout) == (3, False)


@pytest.mark.parametrize(
    "command",
    [
        "crash || true",
        "crash | tee log || true",
        "crash && echo no || echo handled",
        "if crash; then echo no; fi",
        "! crash",
        "until crash 0; do :; done; while crash; do :; done",
        "{ crash; echo on; } || true",
        "for code in 3 3 0 3; do crash $code && break; echo failed with $?; done",
        "set -eu; for code in 3 0; do crash $code && { echo done; break; }; done | cat",
        "n=2; while true; do\n crash $n && break # or again\n n=$((n - 1))\ndone",
        "for try in 1 2; do crash && break; done || echo handled",
        "try() { crash; echo on; }; both() { try; }; both || true",
        "set +e; crash; crash & wait",
        "set +o pipefail; crash | cat",
        "crash\nif [ $? -ne 0 ]; then echo handled; fi",
        "crash; code=$?; echo cleaning; [ $code = 3 ] || exit 1",
        "crash | cat; codes=(${PIPESTATUS[@]}); if ((codes[0])); then echo ${codes[*]}; fi",
        "crash & wait $! || true; wait",
        "yes | head -1",
        "yes | cat | sed 1q",
        "chatty 2>/dev/null | head -n 2",
        "trap '' PIPE; yes 2>/dev/null | head -1",
        "yes | head -1 && echo on",
        "if yes | grep -q y; then echo found; fi",
        "if crash | grep -q training; then echo found; fi",
        "yes | grep -q y && echo found",
        "env | grep NO_SUCH_THING",
        "source ./activate; conda activate work; echo $A $ENV",
        "source ./.bashrc",
        "[ -f x ] && echo no",
        "[[ -f x && ( a < b ) ]] && echo no",
        "command -v nothing >/dev/null && echo no",
        "for f in a b; do [ -f $f ] && echo no; done",
        "echo a | while read -r f; do [ -f $f ] && echo no; done",
        "([ -f x ] && echo no)",
        "has() { [ -f $1 ] && echo no; }; has x; has y && echo no",
        "i=0; ((i++)); n=$(echo a | grep -c b); echo $i $n",
        "sleep 60 & kill $!; wait $! 2>/dev/null",
        "sleep 60 & kill $!; wait",
        "sleep 1 >/dev/null 2>&1 & disown; wait 2>/dev/null",
        "mkdir sub && cd $_ && basename $PWD",
        "a=(1 '2 )' # it's\n 3); echo ${a[1]} $(case a in a) echo b ;; esac) `echo c`",
        "cat <<A - <(echo c) 3<<-B\n$(echo a); if\nA\n\tb'\n\tB",
        "cat <<<'a; b' > >(cat >/dev/null); echo done fi }",
        "shopt -s extglob\necho !(a*|c*|r*)",
        "echo $LINENO $# $0\necho $LINENO",
        "set -eu; echo a | cat; true & wait",
    ],
)
def test_what_is_handled_or_harmless_runs_as_it_was_written(bash, command, tmp_path):
    command += "\necho after"
    done = bash(with_checks(command))
    assert (done.returncode, done.stdout.endswith("after\n")) == (0, True)
    bash("rm -rf sub log")
    written = bash(command)
    assert (done.stdout, "qboard" in done.stderr) == (written.stdout, False)


@pytest.mark.parametrize("last", ["test -f model.pt", "[ -f data ] && crash 0", "grep -q x crash2"])
def test_the_last_part_gives_the_exit_code_whatever_it_is(bash, last):
    assert bash(with_checks(f"touch crash2; {last}")).returncode == 1


def test_a_single_program_is_left_alone():
    command = "A=1 python train.py --name 'a; b | c' >log 2>&1 # d && e\n"
    assert with_checks(command) == command


def test_traps_and_traces_still_work(bash):
    done = bash(with_checks("trap 'echo cleaned >&2' EXIT; set -x; crash; echo after"))
    assert (done.returncode, "cleaned\n" in done.stdout + done.stderr) == (3, True)
    assert done.stderr.startswith("+ crash\n")
    assert "qboard" not in done.stderr


def test_a_wait_that_a_trap_interrupts_can_be_repeated(bash):
    command = """trap : USR1
        (until [ -e go ]; do kill -USR1 $$; sleep 0.05; done; sleep 0.3; exit 75) &
        wait $!; touch go; echo interrupted; while [ -e /proc/$! ]; do wait $!; done; wait $!"""
    done = bash(with_checks(command))
    assert (done.returncode, done.stdout) == (75, "interrupted\n")
