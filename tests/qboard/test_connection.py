"""Finding the portal, logging in, and what happens when requests go wrong."""

import itertools
import stat

import pytest

import qboard
from experiments.models import Experiment, Upload
from portal.users import throttling
from qboard import logins


def nothing():
    pass


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("QBOARD_TOKEN", "abc", "refused the token"),
        ("QBOARD_TOKEN", "é", "not an API token"),
        ("QBOARD_TOKEN", "", "Set QBOARD_TOKEN"),
        ("QBOARD_URL", "", "qboard serve"),
        ("QBOARD_URL", "localhost:1", "not a portal's address"),
        ("QBOARD_URL", "{url}/elsewhere", "Check QBOARD_URL"),
    ],
)
def test_a_wrong_setting_gives_one_line(web, monkeypatch, name, value, said):
    monkeypatch.setenv(name, value.format(url=web.url))
    result = web.qboard("ls")
    (line,) = result.stderr.splitlines()
    assert result.exit_code == 1
    assert said in line


def test_a_portal_that_is_down_gives_one_line(web):
    web.stop()
    result = web.qboard("ls")
    (line,) = result.stderr.splitlines()
    assert result.exit_code == 1
    assert f"{web.url} does not answer" in line


def test_the_home_token_goes_to_the_home_portal_alone(web, tmp_path, monkeypatch):
    (tmp_path / "token").write_text(f"{web.token}\n")
    (tmp_path / "url").write_text(f"{web.url}/other\n")
    monkeypatch.delenv("QBOARD_TOKEN")
    assert "Set QBOARD_TOKEN to an API token" in web.qboard("ls").stderr

    (tmp_path / "url").write_text(f"{web.url}/\n")
    assert web.qboard("ls").exit_code == 0
    for name in ("QBOARD_URL", "no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", "unusable://localhost")
    assert web.qboard("ls").exit_code == 0


def test_a_login_is_kept_privately_and_serves_only_its_portal(web, monkeypatch):
    monkeypatch.delenv("QBOARD_URL")
    monkeypatch.delenv("QBOARD_TOKEN")
    for wrong, code in [("abc", 1), ("", 2)]:
        assert web.qboard("login", web.url, input=wrong).exit_code == code
    assert not logins.location().exists()

    result = web.qboard("login", f"{web.url.upper()}/", input=f"{web.token}\n")
    assert f"Logged in to {web.url} as owner" in result.stdout
    assert web.token not in result.output
    assert stat.S_IMODE(logins.location().stat().st_mode) == 0o600
    assert web.json("ls") == []
    for other in (web.url.replace("localhost", "127.0.0.1"), f"{web.url}/other"):
        with pytest.raises(qboard.PortalError, match="Set QBOARD_TOKEN"):
            qboard.Client(other)

    assert web.json("logout") == {"url": web.url}
    assert web.token not in logins.location().read_text()
    logins.location().write_text("[]")
    assert "is damaged" in web.qboard("ls").stderr


def test_a_token_follows_no_other_address(web):
    other = web.url.replace("localhost", "127.0.0.1")
    with pytest.raises(qboard.PortalError, match="Set QBOARD_TOKEN"):
        qboard.Client(other)
    with qboard.Client() as client, pytest.raises(qboard.Invalid, match="not a route"):
        client.request("GET", f"{other}/api/v1/me/")

    def redirect(portal, request, respond):
        respond("302 Found", [("Location", f"{other}/")])
        return []

    web.between = redirect
    assert f"302, and points to {other}/" in web.qboard("ls").stderr


def losing(every):
    """A proxy that passes each request on, and loses the answers that `every` picks."""

    def between(portal, request, respond):
        if not next(every):
            return portal(request, respond)
        portal(request, lambda *_: None).close()
        respond("504 Gateway Timeout", [])
        return []

    return between


def test_a_submission_whose_answer_is_lost_is_made_once(web, file):
    web.between = losing(itertools.cycle([True, False]))
    submitted = web.json("submit", file, meanwhile=[nothing, nothing])
    assert submitted["id"] == Experiment.objects.get().pk
    assert (Upload.objects.count(), len(web.pauses)) == (1, 2)


def test_a_submission_that_is_never_answered_says_so(web, file):
    web.between = losing(itertools.chain([False], itertools.repeat(True)))
    result = web.qboard("submit", file, meanwhile=itertools.repeat(nothing))
    assert (result.exit_code, Experiment.objects.count()) == (1, 1)
    assert "may have taken effect" in result.stderr


def test_too_many_requests_are_waited_out_but_not_wrong_tokens(web, settings, monkeypatch):
    now = [60_045]
    monkeypatch.setattr(throttling, "time", lambda: now[-1])
    settings.API_RATE = settings.API_FAILURE_RATE = 1
    web.json("ls")
    assert web.json("ls", meanwhile=[lambda: now.append(60_060)]) == []
    assert web.pauses == [15]
    monkeypatch.setenv("QBOARD_TOKEN", "abc")
    for _ in range(3):
        assert "refused the token" in web.qboard("ls").stderr
