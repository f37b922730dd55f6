import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_no_pattern_repeats_a_group_possessively():
    """Python before 3.11.5, such as Debian 12's, matches those wrongly. Use an atomic group."""
    packages = ("clusters", "experiments", "portal", "qboard")
    sources = {path: path.read_text() for name in packages for path in (ROOT / name).rglob("*.py")}
    using_re = {path: text for path, text in sources.items() if "import regex" not in text}
    assert using_re
    assert [path for path, text in using_re.items() if re.search(r"(?<!\\)\)[*+?]\+", text)] == []


def test_the_job_scripts_say_which_process_they_disown():
    """If the newest was killed, a bare `disown` takes the program, whose `wait` gives 0."""
    scripts = "".join(path.read_text() for path in ROOT.glob("experiments/remote/*.sh"))
    assert set(re.findall(r"(?m)^[^#\n]*\bdisown\b(.*)", scripts)) == {" $!"}
