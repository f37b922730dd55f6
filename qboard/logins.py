"""Which portal to talk to, and with which token. A saved token is sent only to its portal."""

import json
import os
import tempfile
from dataclasses import asdict, dataclass, field
from pathlib import Path

import httpx

from portal import home
from qboard.errors import PortalError


@dataclass
class Logins:
    current: str = ""
    tokens: dict[str, str] = field(default_factory=dict)  # by address


def location() -> Path:
    folder = Path(os.environ.get("XDG_CONFIG_HOME", ""))
    return (folder if folder.is_absolute() else Path.home() / ".config") / "qboard/logins.json"


def read() -> Logins:
    try:
        logins = Logins(**json.loads(location().read_bytes()))
        if all(isinstance(it, str) for it in (logins.current, *logins.tokens.values())):
            return logins
    except (FileNotFoundError, NotADirectoryError):
        return Logins()
    except OSError as error:
        raise PortalError(f"Cannot read {location()}: {error.strerror}.") from None
    except (ValueError, TypeError, AttributeError):
        pass
    raise PortalError(f"{location()} is damaged. Delete it, and run `qboard login`.")


def write(logins: Logins) -> None:
    location().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=location().parent)  # 0600 from its first byte
    try:
        with open(descriptor, "w") as file:
            json.dump(asdict(logins), file, indent=2)
        os.replace(draft, location())
    finally:
        Path(draft).unlink(missing_ok=True)


def address(url: str) -> str:
    """One spelling for each portal, without any user and password."""
    try:
        found = httpx.URL(url.strip().rstrip("/"))
        is_web = found.scheme in ("http", "https") and found.host and (found.port or 0) < 2**16
        if is_web and not (found.query or found.fragment):
            return str(found.copy_with(userinfo=b"")).rstrip("/")
    except (httpx.InvalidURL, UnicodeError):
        pass
    raise PortalError(f"{url!r} is not a portal's address, such as http://127.0.0.1:8000.")


def default_url() -> str:
    named_home = _variable("QBOARD_HOME") and own_url()
    url = _variable("QBOARD_URL") or named_home or read().current or own_url()
    if not url:
        raise PortalError(
            f"No portal has run from {home.location()}. Start one with `qboard serve`, "
            "run `qboard login URL`, or set QBOARD_URL and QBOARD_TOKEN."
        )
    return address(url)


def own_url() -> str:
    """Where the portal of QBOARD_HOME last ran, if it has."""
    return _from_home("url")


def is_own_portal_meant() -> bool:
    """Whether `default_url` is, or will be, that of the portal of QBOARD_HOME."""
    is_chosen = bool(_variable("QBOARD_HOME") and own_url()) or read().current in ("", own_url())
    return is_chosen and not _variable("QBOARD_URL")


def token_for(url: str) -> str:
    named = _variable("QBOARD_URL")
    if _variable("QBOARD_TOKEN") and (not named or address(named) == url):
        return _variable("QBOARD_TOKEN")
    own = own_url()
    token = read().tokens.get(url) or (own and address(own) == url and _from_home("token"))
    if not token:
        raise PortalError(
            f"Set QBOARD_TOKEN to an API token of the portal at {url}, or run `qboard login {url}`."
        )
    return token


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()


def _from_home(name: str) -> str:
    try:
        return (home.location() / name).read_text(errors="replace").strip()
    except OSError:
        return ""
