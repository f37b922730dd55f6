import tarfile

from tests.experiments.engine.test_code import git
from tests.experiments.engine.test_provenance import make_venv


def test_two_days_of_one_checkout_from_the_command_line(web, file, drive, tmp_path):
    folder, runs = file.parent, []
    git(folder, "init", "-b", "main")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "First")
    for day, version in (("tuesday", "1.26.4"), ("today", "2.0.0")):
        make_venv(tmp_path / day, numpy=version)
        (folder / "src/a.py").write_text(f"day = '{day}'\n")
        command = f"command={tmp_path}/{day}/bin/python src/a.py"
        experiment = web.json("submit", file, "--set", command)
        runs += [web.json("ls", experiment["id"])[0]["id"]]
    drive()
    assert git(folder, "rev-parse", "HEAD") in web.qboard("provenance", runs[0]).stdout
    assert web.qboard("provenance", runs[0], "--packages").stdout == "numpy==1.26.4\n"
    assert web.qboard("provenance", runs[1], "--diff").stdout.endswith("+day = 'today'\n")
    compared = web.qboard("compare", *runs).stdout
    assert ["packages.numpy", "1.26.4", "2.0.0"] in map(str.split, compared.splitlines())
    assert "-day = 'tuesday'\n+day = 'today'\n" in compared
    saved = web.qboard("provenance", runs[0], "--code", tmp_path).stdout.strip()
    with tarfile.open(saved) as tar:
        assert sorted(tar.getnames()) == [".gitignore", "a.yaml", "src", "src/a.py"]
        assert tar.extractfile("src/a.py").read() == b"day = 'tuesday'\n"
