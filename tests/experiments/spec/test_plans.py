import datetime
import io
import json
import math
import zipfile

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from experiments.spec import SpecError, attach, parse
from tests.experiments.spec.documents import refusal, seeded, spec_with

RUNS = [
    ("007", {"lr": 4e-05, "dense": "200 15", "shuffle": True}),
    ("../b", {"lr": 1.5, "dense": [8, 4]}),
]
A = '{"id": "007", "lr": 4e-5, "dense": "200 15", "shuffle": true}'
B = '{"id": "../b", "lr": 1.5, "dense": [8, 4]}'
COMMAS = 'id,lr,dense,shuffle\n007,0.00004,200 15,TRUE\n../b,1.5,"[8, 4]",\n'
SEMICOLONS = "ID;lr;dense;shuffle\n007;4,00E-05;200 15;WAHR\n../b;1,5;[8, 4];\n"


def file(filename, content):
    return attach(filename, content.encode() if isinstance(content, str) else content)


def read(filename, content):
    return spec_with(plan=file(filename, content)).plan


def workbook(**sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


SHEET = [
    ["Sweep of March"],
    [],
    [None, "id", "lr", "dense", "shuffle"],
    [None, "007", 4e-05, "200 15", True],
    [],
    [None, "../b", "1.5", "[8, 4]"],
]
FORMS = {
    "upf.txt": f"# it's a comment\n\n{A}\n\n{B}",
    "lines.json": f"{A},\r\n{B},\r\n".encode("utf-16"),
    "array.json": json.dumps([json.loads(A), json.loads(B)], indent=2),
    "list.yaml": f"- id: 007\n  lr: 4e-5\n  dense: 200 15\n  shuffle: true\n- {B}",
    "plain.csv": COMMAS,
    "table.txt": COMMAS,
    "german.csv": SEMICOLONS.replace("\n", "\r\n").encode("utf-8-sig"),
    "unicode.txt": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "declared.csv": f"sep=;\n{SEMICOLONS}",
    "titled.csv": f"Sweep 3, second try\nMade by:;the lab\n;;;\n{SEMICOLONS};;;\n\n",
    "padded.csv": f"Sweep,,,\n,,,\n{COMMAS}",
    "pandas.csv": ',id,lr,dense,shuffle\n0,007,4e-05,200 15,True\n1,../b,1.5,"[8, 4]",\n',
    "book.xlsx": workbook(notes=[["read me"], ["first"]], runs=SHEET),
}


@pytest.mark.parametrize("filename", FORMS)
def test_every_format_gives_the_same_runs(filename):
    assert repr(list(map(tuple, read(filename, FORMS[filename])))) == repr(RUNS)


def test_the_public_plans_give_their_expected_runs(shared):
    folder = shared / "formats/candle/upf"
    expected = json.loads((folder / "expected.json").read_text())
    assert expected
    for filename, facts in expected.items():
        runs = read(filename, (folder / filename).read_bytes())
        labels = [label or f"run-{n}" for n, label in enumerate(facts["ids"], 1)]
        assert [run.label for run in runs] == labels
        assert {name for run in runs for name in run.params} == set(facts["keys"]) - {"id"}


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("x\n0,01\n0,5", [0.01, 0.5]),
        ("x\n１．５", [1.5]),
        ("My sweep\nx\n1\n2", [1, 2]),
        ('x,lr\n"64,32",0.5', ["64,32"]),
        ('x,n\n"0,001",1\n"0,5",1', [0.001, 0.5]),
        ("x;n\n1.234,5;1\n\u22122;1", [1234.5, -2]),
        ("x,n\n2000_1000,1\n0042,1\n#ff0000,1", ["2000_1000", "0042", "#ff0000"]),
        ('x,n\n"""1""",1\n1.125,1', ["1", 1.125]),
    ],
)
def test_cells_are_typed_by_the_tables_own_notation(text, values):
    assert [run.params["x"] for run in read("p.csv", text)] == values


def test_a_workbooks_dates_are_text_and_its_zeros_stay():
    [run] = read(
        "p.xlsx", workbook(s=[["day", "n", "x"], [datetime.date(2024, 3, 1), 0, 0.1 + 0.2]])
    )
    assert run.params == {"day": "2024-03-01", "n": 0, "x": 0.3}


def test_a_made_up_label_never_takes_a_given_one():
    assert [run.label for run in spec_with(plan=[{}, {"id": "run-1"}]).plan] == ["run-1-2", "run-1"]


def padded_workbook():
    saved = io.BytesIO(FORMS["book.xlsx"])
    with zipfile.ZipFile(saved, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/big.xml", bytes(65 * 2**20))
    return saved.getvalue()


def test_a_workbook_that_unpacks_hugely_is_refused():
    assert "unpacks to more than 64 MB" in refusal(plan=file("p.xlsx", padded_workbook()))


BROKEN = {
    "a.txt": (f"{A}\n\n{A}", 'a.txt line 3: id "007" is already used on line 1'),
    "b.txt": (f"{A}\n{B[:-1]}\n{A}", "line 2: the { that opens this run is never closed"),
    "c.txt": ("{'a': 1}", "line 1: JSON needs double quotes"),
    "d.txt": ("{“a”: 1}", "line 1: has curly quotes"),
    "e.txt": ('\n{"a": 1, "a": 2}', 'line 2: "a" is given twice'),
    "f.txt": ('{"a": NaN}', "line 1: a: is not a finite number"),
    "g.txt": ('{"a": "\\u0000"}', "line 1: a: holds a NUL"),
    "h.txt": ('{"a": ' * 5000 + "1" + "}" * 5000, "more than 32 levels"),
    "i.txt": ("# none\n", "has no runs"),
    "j.txt": ('{"id": ["a"]}', "line 1: the id"),
    "k.txt": ("{}\n" * 100_001, "more than 100,000 runs"),
    "a.json": (f"[{A},\n3]", "line 2: expected names with values"),
    "b.json": (f"[{A},\n{B}", "Was it cut short?"),
    "c.json": (f'{{"runs": [{A}]}}', 'the runs are inside "runs"'),
    "a.yaml": ("- id: a\n- id: a", 'line 2: id "a" is already used on line 1'),
    "a.csv": ("id,lr\na,0,01", 'line 2: "01" is in column 3, which has no name'),
    "b.csv": ("id,n,n\na,1,2", 'line 1: two columns are named "n"'),
    "c.csv": ("a,1\nb,2", "line 1: expected a header"),
    "d.csv": ("id;n\na;1.000", 'line 2: n is "1.000", where'),
    "e.csv": ('id,gpus\na,"0,1"', "could be a number or a list"),
    "f.csv": ("id,n\na,10%", "a percentage"),
    "g.csv": ("id,n\na,#REF!", "a spreadsheet's error"),
    "h.csv": ('id,n\na,"1\nb,2', "line 2: a quote is not closed"),
    "i.csv": ("id,n\na,1\nTotal,1", 'line 3: "Total" looks like'),
    "j.csv": ("t,n\n(s),-\n1,2", 'line 2: "(s)" looks like'),
    "k.csv": ("id,n\na,(1.5)", "Put the minus first"),
    "a.xlsx": (workbook(s=[["a", "b"], [1, "=A2"]]), "line 2: the formula in B2 has no saved"),
    "b.xlsx": (workbook(one=SHEET, two=SHEET), "several sheets"),
    "c.xlsx": (FORMS["book.xlsx"][:500], "cannot be read as an xlsx workbook"),
}


@pytest.mark.parametrize("filename", BROKEN)
def test_a_broken_plan_is_refused_with_line_and_cause(filename):
    content, message = BROKEN[filename]
    assert message in refusal(plan=file(filename, content))


@seeded(400)
@given(
    st.sampled_from(sorted(FORMS)), st.integers(0, 9999), st.integers(0, 5), st.binary(max_size=3)
)
def test_a_damaged_plan_gives_runs_or_a_message_that_names_the_file(filename, at, cut, added):
    content = FORMS[filename]
    data = content.encode() if isinstance(content, str) else content
    at %= len(data)
    try:
        result = read(filename, data[:at] + added + data[at + cut :])
    except SpecError as error:
        result = str(error)
    assert isinstance(result, list) or result.startswith(f"plan: {filename}")


SPACE = {
    "size": {"type": "int", "low": 5, "high": 8, "trafo": "function(x) 2^x"},
    "dense": {"type": "categorical", "values": ["1000", "1000 1000"]},
    "lr": {"type": "float", "low": 0, "high": 1, "requires": 'dense == "1000"'},
    "epochs": {"type": "int", "low": 20, "high": 20},
}


def test_a_restart_file_is_typed_by_the_space():
    restart = file("r.csv", "y,size,dense,lr,dob\n0.5,32.0,1000,1,0\nNA,256,1000 1000,NA,1\n")
    first, failed = spec_with(search={"space": SPACE, "warm_start": restart}).search.warm_start
    assert json.dumps(first, sort_keys=True) == (
        '[{"dense": "1000", "epochs": 20, "lr": 1.0, "size": 32}, 0.5]'
    )
    assert failed[0] == {"size": 256, "dense": "1000 1000", "epochs": 20}
    assert math.isnan(failed[1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("loss,size\n1,32", "no results in a column named y"),
        ("y,size\n1,32", "line 2: there is no value for dense"),
        ("y,size,dense\n1,5,1000", "line 2: size is 5, which is not in the space"),
        ("y,size,dense\nlow,32,1000", 'line 2: y is "low"'),
    ],
)
def test_a_restart_file_that_does_not_fit_is_refused(text, message):
    assert message in refusal(search={"space": SPACE, "warm_start": file("r.csv", text)})


def test_a_row_of_units_with_one_dash_is_not_a_run():
    plan = {"filename": "plan.csv", "text": "id,lr,name\n,-,\na,0.1,x\n"}
    with pytest.raises(SpecError, match=r"line 2: .* units"):
        parse({"name": "a", "cluster": "b", "command": "ls", "plan": plan})
