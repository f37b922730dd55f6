import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.models import Experiment
from experiments.spec import Spec, SpecError, loads, parse, yaml_writer
from portal.web.form import from_document, to_document
from portal.web.form.inputs import INPUTS
from portal.web.form.rows import Values
from tests.portal.web.form.form_data import TYPED, URL, as_shown, file, mistakes

AWKWARD = [
    "1e-5",
    "0,5",
    "007",
    "no",
    "true",
    "null",
    "a b",
    "a, b",
    "a; b",
    " a",
    "a\nb",
    "a: b",
    "#a",
]
AWKWARD += ["[1]", "{{", "'a'", '"a"', "\u201ca\u201d", "1:00:00", "10%", "\u200b", "\\", "-"]
TEXT = st.sampled_from(AWKWARD) | st.text(
    st.characters(codec="utf-8", exclude_characters="\0"), max_size=6
)
NAMES = TEXT.filter(lambda it: it.isprintable() and it == it.strip() and it and it.lower() != "id")
WORDS = st.from_regex(r"[a-z0-9][a-z0-9/.,]{0,4}", fullmatch=True)
NUMBERS = st.floats(-1e30, 1e30) | st.integers(-9, 10**6)
VALUES = st.recursive(
    TEXT | NUMBERS | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=3,
)
COUNTS = st.integers(2, 9)
ROW = st.dictionaries(NAMES, VALUES, max_size=3)


def section(needed=None, /, **optional):
    return st.fixed_dictionaries(needed or {}, optional=optional)


def choice(*values):
    return st.sampled_from(values)


RANGE = {"type": choice("int", "float"), "low": choice(1, 2), "high": choice(8, 1e3)}
DIMENSION = st.one_of(
    st.lists(VALUES, min_size=1, max_size=3, unique_by=str),
    section(RANGE, log=st.booleans(), len=COUNTS, trafo=choice("function(x) 2*x")),
    section(
        {
            "type": choice("categorical"),
            "values": st.lists(TEXT, min_size=1, max_size=3, unique=True),
        },
        ordered=st.booleans(),
    ),
)
SEARCH = section(
    {"space": st.dictionaries(NAMES, DIMENSION, min_size=1, max_size=3)},
    method=choice("tpe", "GA"),
    max_budget=COUNTS,
    max_iterations=choice(0, 2),
    asynchronous=choice(True, False, "yes"),
    early_stopping=st.booleans() | section(factor=COUNTS),
    warm_start=COUNTS,
)
COMMON = section(
    {"name": NAMES, "cluster": NAMES},
    code=section({"git": WORDS}, ref=choice("1.10", "main")) | section({"path": choice("~/a b")}),
    tags=st.lists(NAMES, max_size=2) | choice("a, b"),
    modules=st.lists(WORDS, max_size=2),
    env=st.dictionaries(choice("A", "b_1"), TEXT),
    setup=TEXT,
    launcher=choice("srun", "MPIRUN"),
    launcher_args=st.lists(TEXT, max_size=2) | choice("-x 'a b'"),
    resources=section(
        queue=WORDS,
        nodes=COUNTS,
        memory=choice("1.5G"),
        walltime=choice(90, "1:00:00"),
        directives=st.lists(NAMES, max_size=2),
    ),
    params=ROW,
    objective=section(metric=NAMES, goal=choice("min", "Maximise")),
    max_node_hours=st.floats(0.001, 1e6),
    retries=COUNTS,
    continuation=choice(True, False, "on")
    | section(signal=choice("none", "SIGUSR1"), warning=COUNTS),
    notify=choice(True, False, [], ["nan"], ["finish", "silence"], "failure", "off"),
    metrics=section(logs=st.booleans(), patterns=choice([r"e (?P<loss>\S+) "], r"(?P<a>\d)")),
    timeline=st.booleans() | section(mark_cycles=st.booleans()),
    version=choice(1),
)
DOCUMENTS = st.builds(
    lambda common, program, runs: common | program | runs,
    COMMON,
    section({"command": TEXT.map(lambda it: f"echo\n  {it.replace('{', '')}")})
    | section({"candle": section({"script": choice("m.py")}, dir=NAMES, timeout=COUNTS)}),
    section()
    | section({"search": SEARCH})
    | section({"plan": st.lists(ROW, min_size=1, max_size=3)}),
)


def posted(values):
    """A browser sends each line end as CRLF."""
    return Values(
        {name: [it.replace("\n", "\r\n") for it in texts] for name, texts in values.lists()}
    )


def meaning(document):
    """As JSON, in which 1, 1.0 and true differ."""
    try:
        return json.dumps(parse(document).to_document(), sort_keys=True)
    except SpecError:
        return "refused"


@pytest.mark.slow
@settings(deadline=None, derandomize=True, max_examples=120)
@given(DOCUMENTS)
def test_a_file_means_the_same_after_the_inputs_and_the_yaml_view(document):
    typed, wrong = to_document.read(posted(from_document.write(loads(yaml_writer.dumps(document)))))
    assert wrong == []
    text = yaml_writer.dumps(typed)
    assert not text.startswith("{")
    assert meaning(loads(text)) == meaning(document)


def test_every_key_has_an_input():
    definitions = Spec.model_json_schema()["$defs"]
    sections = {"resources": "RunResources", "search.early_stopping": "EarlyStopping"}
    sections |= {it: it.capitalize() for it in Spec.model_fields if it.capitalize() in definitions}
    keys = {
        *Spec.model_fields,
        *(
            f"{it}.{key}"
            for it, name in sections.items()
            for key in definitions[name]["properties"]
        ),
    }
    by_other_means = {"params", "plan", "search.space", "notify", "version", "plan_parameters"}
    by_other_means.add("after.parameters")  # the portal fills them in
    by_other_means.add("script")  # its text and its file's name have one each
    assert keys - sections.keys() - {it.key for it in INPUTS.values()} == by_other_means


@pytest.mark.parametrize(
    "unfit",
    [
        {"nmae": "a", "resources": {"gpus": 1, "nodes": "two"}},
        {"code": {"git": "a", "path": "/b"}, "candle": {"script": "m"}},
        {"plan": "rates.csv", "search": {"space": {"a": {"type": "flaot"}}}},
        {"params": [1], "env": ["A"], "pack": 3, "notify": ["x"], "continuation": "perhaps"},
    ],
)
def test_a_file_with_mistakes_loses_nothing_either(unfit):
    assert to_document.read(posted(from_document.write(TYPED | unfit))) == (TYPED | unfit, [])


def test_the_page_converts_both_ways_and_submits_from_either(client, account):
    typed = TYPED | {"files": file("a.py", ""), "params_name": "lr", "params_value": "1e-5"}
    shown = as_shown(client.post(URL, typed | {"do": "yaml"}))
    assert "params:\r\n  lr: 1.0e-05" in shown["yaml"][0]
    edited = shown["yaml"][0] + "# for the paper\r\nMax-Concurrent: 2\r\n"
    inputs = as_shown(client.post(URL, shown | {"yaml": edited, "do": "inputs"}))
    assert (inputs["max_concurrent"], inputs["extra"]) == (["2"], [""])
    assert as_shown(client.post(URL, inputs | {"do": "yaml"}))["yaml"] == [edited]
    assert not Experiment.objects.exists()
    client.post(URL, as_shown(client.post(URL, inputs | {"retries": "1", "do": "yaml"})))
    experiment = Experiment.objects.get()
    assert (experiment.spec.max_concurrent, experiment.spec.retries) == (2, 1)
    assert experiment.upload.files == 1


def test_what_cannot_be_converted_stays_in_its_view(client, account):
    broken = client.post(URL, {"view": "yaml", "yaml": "name: [a", "do": "inputs"})
    assert "line 1" in mistakes(broken)["yaml", 0]
    assert as_shown(broken)["yaml"] == ["name: [a"]
    for odd in ('{"name": "\\ud800"}', f'{{"a": {"[" * 400}{"]" * 400}}}'):
        assert ("yaml", 0) in mistakes(
            client.post(URL, {"view": "yaml", "yaml": odd, "do": "inputs"})
        )
    unnamed = client.post(URL, TYPED | {"params_value": "3", "do": "yaml"})
    assert as_shown(unnamed)["params_value"] == ["3"]


def test_files_that_pasted_yaml_names_are_asked_for(client, account):
    text = "{name: a, cluster: local, command: x, code: {upload: .}, plan: rates.csv}"
    inputs = as_shown(client.post(URL, {"view": "yaml", "yaml": text, "do": "inputs"}))
    assert mistakes(client.post(URL, inputs)) == {("plan", 0): 'Choose the file "rates.csv"'}
    chosen = {"plan_file": file("rates.csv", "a\n1\n2"), "files": file("a.py", "")}
    client.post(URL, inputs | chosen)
    assert Experiment.objects.get().runs.count() == 2


def test_inputs_behind_another_choice_survive_the_yaml_view(client, account):
    hidden = {"plan_column": ["a"], "plan_id": ["x"], "plan_cell": ["1"], "git": ["g"]}
    search = {"kind": "search", "space_name": "a", "space_type": "categorical", "space_values": "1"}
    typed = TYPED | hidden | search | {"source": ["upload"], "do": "yaml"}
    shown = as_shown(client.post(URL, typed))
    assert "plan" not in shown["yaml"][0]
    inputs = as_shown(client.post(URL, shown | {"do": "inputs"}))
    assert inputs.items() >= (hidden | {"kind": ["search"], "source": ["upload"]}).items()
