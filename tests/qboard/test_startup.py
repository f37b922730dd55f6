"""What is loaded before a command does anything, and Tab completion."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from qboard.cli import SECTIONS
from tests.services.portal import QBOARD

COMMANDS = [*SECTIONS["With a portal"], *SECTIONS["With no portal"]]


def loaded(code):
    listing = "import sys; print('\\n', *sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", f"{code}\n{listing}"], text=True)
    return set(output.splitlines()[-1].split())


def test_help_loads_nothing_heavy():
    modules = loaded(
        "from qboard.cli import main\n"
        f"for name in {COMMANDS}: main([name, '--help'], standalone_mode=False)"
    )
    assert "qboard.cli.submit" in modules
    assert not modules & {"django", "httpx", "numpy", "pydantic", "rich", "tensorboard", "yaml"}


@pytest.mark.slow
def test_the_client_loads_its_libraries_on_use_and_never_django():
    modules = loaded("from qboard import *; Client('http://localhost', 'a')")
    assert not modules & {"django", "numpy", "pandas", "pydantic", "tensorboard"}
    assert "django" not in loaded("import qboard.documents, qboard.logdir")


@pytest.mark.slow
def test_bash_completes_commands_options_and_choices():
    script = """
        eval "$(qboard completion bash)"
        tab() {
            COMP_WORDS=(qboard "$@") COMP_CWORD=$# COMPREPLY=()
            _qboard_completion qboard
            echo "${COMPREPLY[@]}"
        }
        tab log; tab submit --d; tab ls --state su
    """
    variables = os.environ | {"PATH": f"{Path(QBOARD).parent}:{os.environ['PATH']}"}
    output = subprocess.check_output(["bash", "-c", script], env=variables, text=True)
    assert output.splitlines() == ["login logout logs logdir", "--dry-run", "succeeded"]
