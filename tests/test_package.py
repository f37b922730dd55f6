"""The wheel and the image, outside the checkout, with only the packages that they ask for."""

import importlib.metadata
import os
import re
import shutil
import ssl
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from playwright.sync_api import expect

from tests.services import program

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


def docker_context(target):
    """A copy of what the ignore file lets through. Links stay links, as they do for Docker."""
    allowed = (ROOT / "docker/Dockerfile.dockerignore").read_text()
    target.mkdir()
    names = re.findall(r"^!(.+)", allowed, re.MULTILINE)
    subprocess.run(["cp", "--archive", "--parents", *names, target], cwd=ROOT, check=True)
    return target


@pytest.fixture
def wheel(tmp_path):
    """Its dependencies are links to those of the tests, so that nothing is downloaded."""
    source = docker_context(tmp_path / "context")
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, source]
    subprocess.run(build, check=True)  # the wheel is made from the source archive
    (built,) = tmp_path.glob("*.whl")
    home = tmp_path / "venv"
    venv.create(home, symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", home / "bin/python", "install", "--no-index"]
    subprocess.run([*pip, "--no-deps", built], check=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": home}))
    (own,) = importlib.metadata.distributions(path=[str(packages)])
    for distribution in needed(own, (), {}):
        for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            if not (packages / top).exists():
                (packages / top).symlink_to(distribution.locate_file(top))
    return str(home / "bin/qboard")


@pytest.fixture
def image(tmp_path):
    """A program that runs `qboard` in the image, whose base is a Debian made here."""
    if not os.environ.get("QBOARD_TEST_IMAGE"):
        pytest.skip("Building the image takes minutes: `make image` does it.")
    storage = ["--root", str(tmp_path / "images"), "--storage-driver", "vfs"]
    command = [program("buildah", "buildah"), *storage]

    def buildah(*arguments):
        return subprocess.check_output([*command, *arguments], text=True).strip()

    base, packages = tmp_path / "base", "--include=python3-venv,python-is-python3,ca-certificates"
    debootstrap = program("debootstrap", "debootstrap")
    subprocess.run([debootstrap, "--variant=minbase", packages, "bookworm", base], check=True)
    # This machine may reach packages only through a proxy with a certificate of its own.
    shutil.copy(ssl.get_default_verify_paths().cafile, base / "etc/ssl/certs/ca-certificates.crt")
    container = buildah("from", "scratch")
    buildah("add", container, base, "/")
    buildah("config", "--env", "PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin", container)
    buildah("commit", "--rm", container, "base")
    confined = ["--isolation", "chroot", "--network", "host"]
    recipe = ["--build-arg", "BASE=base", "--file", ROOT / "docker/Dockerfile"]
    buildah("build", "--pull-never", *confined, *recipe, "--tag", "qboard", ROOT)
    run = [*command, "run", *confined, "--volume", '"$QBOARD_HOME:/var/lib/qboard"']
    script = tmp_path / "qboard"
    script.write_text(
        '#!/bin/sh\ninstall -d -o 10001 -g 10001 -m 700 "$QBOARD_HOME"\n'
        f'exec {" ".join(run)} {buildah("from", "qboard")} qboard "$@"\n'
    )
    script.chmod(0o755)
    return str(script)


@pytest.mark.service
@pytest.mark.slow
@pytest.mark.parametrize("package", ["wheel", "image"])
def test_the_package_runs_the_demo_with_styles_charts_and_tensorboard(
    package, request, new_portal, page, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    portal = new_portal(program=request.getfixturevalue(package), PYTHONPATH="").start("--demo")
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
