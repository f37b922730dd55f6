"""The wheel, outside the checkout, with only the packages that it asks for."""

import importlib.metadata
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from playwright.sync_api import expect

ROOT = Path(__file__).parents[1]
PATIENTLY = {"timeout": 180_000}


def needed(distribution, extras, found):
    for requirement in map(Requirement, distribution.requires or ()):
        marker, key = requirement.marker, (requirement.name, *requirement.extras)
        applies = not marker or any(marker.evaluate({"extra": it}) for it in ("", *extras))
        if applies and key not in found:
            found[key] = importlib.metadata.distribution(requirement.name)
            needed(found[key], requirement.extras, found)
    return found.values()


@pytest.fixture
def installed(tmp_path):
    """Its dependencies are links to those of the tests, so that nothing is downloaded."""
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True)  # the wheel is made from the source archive
    (wheel,) = tmp_path.glob("*.whl")
    home = tmp_path / "venv"
    venv.create(home, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", home / "bin/python", "install", "--no-index"]
    subprocess.run([*pip, "--no-deps", wheel], check=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
    (own,) = importlib.metadata.distributions(path=[str(packages)])
    for distribution in needed(own, (), {}):
        for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            if not (packages / top).exists():
                (packages / top).symlink_to(distribution.locate_file(top))
    return str(home / "bin/qboard")


@pytest.mark.service
@pytest.mark.slow
def test_the_wheel_runs_the_demo_with_styles_charts_and_tensorboard(
    installed, new_portal, page, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    portal = new_portal(program=installed, PYTHONPATH="").start("--demo")
    page.goto(portal.link)
    page.goto(f"{portal.url}/runs/1/")
    assert page.evaluate("getComputedStyle(document.body).margin") == "0px"
    expect(page.locator("#curves .scatterlayer .trace").first).to_be_attached(**PATIENTLY)
    page.locator("#board").scroll_into_view_if_needed()
    card = page.frame_locator("iframe[data-board]").locator("scalar-card").first
    expect(card).to_contain_text("rank-1", **PATIENTLY)
    page.goto(f"{portal.url}/api/")
    expect(page.get_by_text("/experiments/{id}/cancel/").first).to_be_visible(**PATIENTLY)
    page.goto(f"{portal.url}/admin/")
    assert portal.qboard("logs", 1, "--follow").returncode == 0
    assert "kabre" in portal.qboard("preset", "list").stdout
    assert (page.errors, page.outside_requests) == ([], [])
    assert "Traceback" not in portal.log.read_text()
