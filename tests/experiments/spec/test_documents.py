import base64
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments.spec import SpecError, load, loads
from tests.experiments.spec.documents import seeded

TEXT = "name: caf\u00e9\ncommand: |\n  a\n  b\nparams:\n  lr: 1e-3\n"
BOMB = "a0: &a0 [x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)
)


@pytest.mark.parametrize(
    "saved",
    [
        *(TEXT.encode(name) for name in ("utf-8-sig", "utf-16", "cp1252")),
        TEXT.replace("\n", "\r\n"),
        TEXT.replace(": ", ":\t").replace("3\n", "3 \t\n"),
        TEXT.replace("3\n", "3\u00a0\n"),
        '// exported\n{"name": "caf\\u00e9", "command": "a\\nb\\n", "params": {"lr": 1e-3}}',
        f"---\n{TEXT}...\n",
        '{\n\t"name": "caf\\u00e9", "command": "a\\nb\\n", "params": {"lr": 1e-3},\n}',
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(saved):
    assert loads(saved) == {"name": "caf\u00e9", "command": "a\nb\n", "params": {"lr": 0.001}}


def test_only_yaml_1_2_numbers_and_booleans_stop_being_text():
    values = loads("a: [2024-03-01, 1:00:00, no, 2000_1000, !!str 1, '2', 010, 0x10, True, ~]")["a"]
    assert values == ["2024-03-01", "1:00:00", "no", "2000_1000", "1", "2", 10, 16, True, None]


def test_a_name_that_looks_like_a_number_keeps_its_digits():
    assert loads("code: {ref: 1.10}\nEnv: {V: 0042}\nplan: [{id: 007, n: 1.10}]") == {
        "code": {"ref": "1.10"},
        "Env": {"V": "0042"},
        "plan": [{"id": "007", "n": 1.1}],
    }


def test_anchors_and_merges_work():
    assert loads("a: &a {x: 1, y: 2}\nb: {y: 3, <<: *a}")["b"] == {"x": 1, "y": 3}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing", "found nothing"),
        ("- a", "found a list"),
        ("a: 1\nb: 2\na: 3", 'line 3: "a" is already given on line 1'),
        ('{"a": 1,\n"a": 2}', 'line 2: "a" is already given on line 1'),
        ("a:\n\tb: 1", "line 2: indented with a tab"),
        ("a: 1\nb: “1:00:00”", "line 2: “ is a curly quote"),
        ("a: 1\nb: \0", "line 2: holds a NUL"),
        ("a: \ud800", "line 1: holds half"),
        ("a: 1\nb: \x07", "line 2: holds the control character"),
        ("a: 1\ncommand: {{x}}", "line 2: a key must be text"),
        ("a: 1\n---\nb: 2", "line 3: a second document"),
        ("a: !!python/object/apply:os.getcwd []", "line 1: the tag"),
        ("a: 1\nparams: {lr:0.01}", 'line 2: "lr:0.01" has no value'),
        ("a:\u00a01\nb: 2", "line 1: has no-break spaces"),
        ("```yaml\na: 1\n```", "is not YAML or JSON"),
        ("a: &a [*a]", "no earlier anchor"),
        ("a: 1\nb: c: d", "line 2: mapping values are not allowed"),
        (b"a: \x81\x8d", "this is not UTF-8"),
        pytest.param(BOMB, "counting what its aliases stand for", id="aliases"),
        pytest.param("[" * 100_000, "nested more than 32", id="nesting"),
    ],
)
def test_a_broken_file_is_refused_with_line_and_cause(text, message):
    with pytest.raises(SpecError, match=re.escape(message)):
        loads(text)


def test_an_endless_file_is_refused():
    with pytest.raises(SpecError, match="larger than 32 MB"):
        load("/dev/zero")


def test_load_takes_in_the_files_beside_the_experiment(tmp_path):
    (tmp_path / "s.R").write_text("text", encoding="utf-16")
    (tmp_path / "p.xlsx").write_bytes(b"PK\3\4\0")
    file = tmp_path / "e.yaml"
    file.write_text("Code: {Upload: .}\nplan: p.xlsx\nsearch: {space: s.R, warm_start: 4}")
    assert load(file) == {
        "code": {"upload": str(tmp_path)},
        "plan": {"filename": "p.xlsx", "base64": base64.b64encode(b"PK\3\4\0").decode()},
        "search": {"space": {"filename": "s.R", "text": "text"}, "warm_start": 4},
    }


def test_load_names_every_missing_file(tmp_path):
    (tmp_path / "e.yaml").write_text("code: {upload: src}\nplan: p.txt")
    with pytest.raises(
        SpecError, match=r"plan: cannot read .*p.txt.*\ncode.upload: .*src does not"
    ):
        load(tmp_path / "e.yaml")


PIECES = [*"a1:,-[]{}'\"#|>?%\t\n ", ": ", "&a ", "*a", "<<", "!!int ", "\\U", "---", "\\ud800"]


@seeded(500)
@given(st.lists(st.sampled_from(PIECES)).map("".join) | st.binary())
def test_any_file_gives_a_mapping_or_a_message(data):
    try:
        result = loads(data)
    except SpecError as error:
        result = error.problems[0].message
    assert isinstance(result, dict) or result.startswith(
        ("line ", "expected keys", "this is not UTF-8")
    )
