import re
import subprocess

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from experiments.spec import SpecError, render_command
from tests.experiments.spec.documents import seeded

# Each command, and what it prints with V for the value.
CONTEXTS = {
    "printf %s {{v}}": "V",
    "printf %s a{{v}}{{ v }}b": "aVVb",
    "printf %s '<{{v}}>'": "<V>",
    'printf %s "<{{v}}>"': "<V>",
    "printf %s $'\\t{{v}}\\''": "\tV'",
    'x=1; printf %s "$x{{v}}" $x{{v}}': "1V1V",
    "printf %s {a,{{v}}}": "aV",
    "printf %s {{v}}>&1": "V",
    'x={{v}}; printf %s "$x"': "V",
    """printf %s "$(printf %s. "{{v}}" '{{v}}' {{v}})\"""": "V.V.V.",
    'printf %s "$(case a in b) ;; (c) ;; a) printf %s. {{v}};; esac){{v}}"': "V.V",
    'printf %s "$( (:); printf %s. {{v}} # it\'s )\n)"': "V.",
    "printf %s $((1<<2)) ${#} \"${u:-'}'}\" `echo a` {{v}}": "40'}'aV",
    "# don't {{v}}\nprintf %s a#'{{v}}' \\\n {{v}}": "a#VV",
    "cat <<< {{v}}": "V\n",
    "cat <(printf %s {{v}})": "V",
    "cat <<END\n{{v}}\n'{{v}}' \"$(printf %s. {{v}})\nEND": "V\n'V' \"V.\n",
    "cat <<'END'\n{{v}}\n$HOME `x` \\\nEND\nprintf %s {{v}}": "V\n$HOME `x` \\\nV",
    'cat <<-"A"; cat <<\\B\n\t{{v}}\n\tEND\n\tA\n{{v}}\nB': "V\nEND\nV\n",
    "cat <<END\nit's\nEND\nprintf %s {{v}}": "it's\nV",
    "[[ {{v}} == {{v}} ]] && printf %s '{{{{v}}' '{{.Id}}'": "{{v}}{{.Id}}",
    "printf '<%s>' {{args}}": "<--v><V>",
}
AWKWARD = [*"'\"\\$`!*?#~{},;&|<>() \t\r\n-=a1\x01\x7f\u00e9", "$(echo x)", "\nEND\n", "{{v}}"]


def bash(script, cwd=None):
    environment = {"PATH": "/usr/bin:/bin", "LC_ALL": "C.UTF-8", "QBOARD_RUN_LABEL": "a b"}
    return subprocess.check_output(["bash", "-c", script], cwd=cwd, env=environment).decode()


@seeded(60)
@given(
    st.lists(st.sampled_from(AWKWARD)).map("".join)
    | st.text(st.characters(codec="utf-8", min_codepoint=1))
)
@example("2")
@example("END")
@example("1..3")
def test_a_value_reaches_a_real_bash_unchanged_in_every_context(value):
    script = "\nprintf '\\0'\n".join(render_command(command, {"v": value}) for command in CONTEXTS)
    printed = dict(zip(CONTEXTS, bash(script).split("\0"), strict=True))
    assert printed == {command: text.replace("V", value) for command, text in CONTEXTS.items()}


def test_simple_values_are_written_in_place():
    rendered = render_command("run --lr={{lr}} 'out/{{n}}' {{args}}", {"lr": 4e-05, "n": 3})
    assert rendered == "run --lr=4e-05 'out/3' --lr 4e-05 --n 3"


def test_how_booleans_lists_and_inactive_parameters_are_written():
    params = {"on": True, "dense": [1, "a"], "off": None}
    script = render_command("printf '<%s>' {{args}} {{off}} {{inactive}} {{id}}", params)
    assert bash(script) == '<--on><true><--dense><[1,"a"]><><><a b>'


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("echo $(( {{v}} + 1 ))", "arithmetic"),
        ("(( x = {{v}} ))", "arithmetic"),
        ("for((i=0;i<{{v}};i++)); do :; done", "arithmetic"),
        ("echo $[{{v}}]", "arithmetic"),
        ("let x={{v}}", "arithmetic"),
        ("declare -i x={{v}}", "arithmetic"),
        ("a[{{v}}]=1", "arithmetic"),
        ("if [[ {{v}} -gt 1 ]]; then :; fi", "arithmetic"),
        ("true\necho `echo {{v}}`", "line 2: a placeholder cannot stand between backticks"),
        ("echo ${x:-{{v}}}", "inside ${...}"),
        ("echo ${{v}}", "right after $"),
        ("echo \\{{v}}", "after a backslash"),
        ("echo $'\\{{v}}'", "after a backslash"),
        ("cat <<{{v}}\na", "ends a here-document"),
        ('echo "{{args}}"', "several words"),
        ("echo x{{args}}", "several words"),
        ("echo '{{v}}", "' is never closed"),
        ("echo “{{v}}”", "curly quote"),
        ("run –lr {{v}}", "dash"),
        ("$(" * 500, "nested"),
    ],
)
def test_a_place_where_text_would_not_stay_text_is_refused(command, cause):
    with pytest.raises(SpecError, match=re.escape(cause)):
        render_command(command, {"v": 1})


SYNTAX = [*"'\"`\\$(){}[]#;\n ", "{{v}}", "{{v}}", "$(", "$'", "<<E\n", "<<'E'\n", "\nE\n", "echo "]


@seeded(300)
@given(st.lists(st.sampled_from(SYNTAX), max_size=12).map("".join))
def test_no_command_that_is_accepted_runs_its_value(tmp_path_factory, command):
    folder = tmp_path_factory.mktemp("run")
    try:
        script = render_command(f"echo {command}", {"v": "a[$(:>ran)]';:>ran;'\"\nE\n:>ran\n"})
    except SpecError:
        return
    subprocess.run(["bash", "-c", script], cwd=folder, capture_output=True, input=b"", check=False)
    assert not list(folder.iterdir())
