"""Logging in over a verified link. No method is tried twice, since sites lock accounts."""

import io
import math
import queue
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import paramiko
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from paramiko.pkey import PublicBlob

from clusters.errors import ClusterError, LoginRefused, SignInNeeded, Unreachable
from clusters.shell import decode_output
from clusters.transports import keys
from clusters.transports.limits import APPROVAL_TIMEOUT
from clusters.transports.ssh_link import Hop, Link

KEY, INTERACTIVE, PASSWORD = "publickey", "keyboard-interactive", "password"
MAX_CHALLENGES = 20
MAX_TEXT = 4000


@dataclass(frozen=True)
class Credentials:
    private_key: str = field(repr=False)  # empty for an account that has only a password
    certificate: str = field(default="", repr=False)


@dataclass(frozen=True)
class Prompt:
    text: str
    echo: bool


@dataclass(frozen=True)
class Challenge:
    host: str
    title: str
    instructions: str
    prompts: tuple[Prompt, ...]


Ask = Callable[[Challenge], list[str]]


@dataclass(frozen=True)
class ClientKey:
    key: paramiko.PKey
    refusal: str  # what to tell the user if a server does not take it


def load_client_key(credentials: Credentials) -> ClientKey | None:
    if not credentials.private_key:
        return None
    try:
        key = _paramiko_key(credentials.private_key)
    except ValueError as error:
        raise LoginRefused(f"The account's key cannot be used. {error}") from None
    public_line = f"{key.get_name()} {key.get_base64()}"
    if not credentials.certificate:
        advice = "Check the user name, and that the public key is in ~/.ssh/authorized_keys there."
        return ClientKey(key, f"the key {keys.fingerprint(public_line)}. {advice}")
    try:
        keys.check_certificate(credentials.certificate, public_line)
    except ValueError as error:  # the bare key may still be authorized
        return ClientKey(key, f"the key, and its certificate is of no use. {error}")
    key.public_blob = PublicBlob.from_string(credentials.certificate)
    return ClientKey(key, "the certificate. Check that the site issued it, and for this user name.")


def _paramiko_key(text: str) -> paramiko.PKey:
    key = keys.load_private_key(text)
    if isinstance(key, rsa.RSAPrivateKey):
        return paramiko.RSAKey(key=key)
    if isinstance(key, ec.EllipticCurvePrivateKey):
        return paramiko.ECDSAKey(vals=(key, key.public_key()))
    return paramiko.Ed25519Key(file_obj=io.StringIO(keys.import_key(text)[0]))


class Login:
    def __init__(
        self, link: Link, hop: Hop, identity: ClientKey | None, ask: Ask | None, timeout: float
    ) -> None:
        self._link, self._hop, self._identity, self._ask = link, hop, identity, ask
        self._timeout = timeout
        self._offered: list[str] = []
        self._refusal = ""  # what the server turned down last
        self._asked = False
        self._notices = ""  # what the server said since its last question
        self._events: queue.SimpleQueue[Challenge | list[str] | Exception] = queue.SimpleQueue()
        self._answers: queue.SimpleQueue[list[str] | None] = queue.SimpleQueue()

    def run(self) -> None:
        link, user = self._link, self._hop.username
        link.auth_timeout = math.inf  # it would count the time that a person takes to answer
        untried = [KEY] * bool(self._identity) + [INTERACTIVE, PASSWORD] * bool(self._ask)
        self._try(lambda: link.auth_none(user), "")
        while not link.is_authenticated():
            method = next((name for name in untried if name in self._offered), None)
            if method is None or (self._refusal and self._asked):
                raise self._failure()
            untried.remove(method)
            self._asked = False
            if method == KEY and (identity := self._identity):
                self._try(partial(link.auth_publickey, user, identity.key), identity.refusal)
            elif method == INTERACTIVE:
                self._try(lambda: link.auth_interactive(user, self._relay), "the password or code.")
            else:
                self._try(self._send_password, "the password.")

    def _try(self, method: Callable[[], list[str]], refusal: str) -> None:
        outcome = self._authenticate_in_thread(method)
        if not self._link.is_active():
            if refusal and "too many authentication failures" in self._link.farewell.lower():
                raise LoginRefused(f"{self._message_prefix} refused {refusal}")
            late = " The answer may have come too late." if self._asked else ""
            said = _text(self._link.farewell)
            raise Unreachable(
                f"The connection to {self._hop} broke during login.{late} {said}".strip()
            )
        if isinstance(outcome, list):
            self._offered, self._refusal = outcome, ""
        else:
            self._offered = getattr(outcome, "allowed_types", self._offered)
            self._refusal = refusal

    def _authenticate_in_thread(self, method: Callable[[], list[str]]) -> list[str] | Exception:
        """Run `method` in a thread, so that `ask` runs in the caller's and not in paramiko's."""

        def attempt() -> None:
            try:
                self._events.put(method())
            except Exception as error:
                self._events.put(
                    error.with_traceback(None)
                )  # its traceback would expose the answers

        threading.Thread(target=attempt, daemon=True).start()
        try:
            for _ in range(MAX_CHALLENGES):
                patience = max(self._timeout, APPROVAL_TIMEOUT if self._asked else 0)
                try:
                    event = self._events.get(timeout=patience)
                except queue.Empty:
                    raise Unreachable(f"{self._hop} stopped answering during login.") from None
                if not isinstance(event, Challenge):
                    return event
                self._answers.put(self._answer(event))
            raise LoginRefused(f"{self._hop} kept asking questions without accepting the login.")
        except BaseException:
            self._link.close()
            self._answers.put(None)
            raise

    def _answer(self, challenge: Challenge) -> list[str]:
        # PAM sends its notices as challenges without prompts; they belong with the next question.
        self._notices = f"{self._notices}\n{challenge.instructions}".strip()[-MAX_TEXT:]
        if not (challenge.prompts and self._ask):
            return []
        self._asked = True
        instructions, self._notices = self._notices, ""
        answers = self._ask(replace(challenge, instructions=instructions))
        if len(answers) != len(challenge.prompts):
            raise SignInNeeded(
                f"Not each of {self._hop}'s questions got one answer. Sign in again."
            )
        return answers

    def _relay(self, title: str, instructions: str, prompts: list[tuple[str, bool]]) -> list[str]:
        questions = tuple(Prompt(_text(text), echo) for text, echo in prompts)
        self._events.put(Challenge(self._hop.host, _text(title), _text(instructions), questions))
        answers = self._answers.get()
        if answers is None:
            raise EOFError
        return answers

    def _send_password(self) -> list[str]:
        [password] = self._relay("", "", [(f"Password of {self._hop.username}: ", False)])
        return self._link.auth_password(self._hop.username, password, fallback=False)

    @property
    def _message_prefix(self) -> str:
        return f"For the user {self._hop.username}, {self._hop}"

    def _failure(self) -> ClusterError:
        could_ask = not self._ask and bool({INTERACTIVE, PASSWORD} & set(self._offered))
        if self._refusal:
            instead = "The server would take a password instead: sign in to use one."
            more = instead if could_ask else self._notices
            return LoginRefused(f"{self._message_prefix} refused {self._refusal} {more}".strip())
        if could_ask:
            return SignInNeeded(f"{self._hop} asks for a password or a one-time code. Sign in.")
        return LoginRefused(
            f"{self._message_prefix} wants a login that this account cannot give "
            f"({_text(', '.join(self._offered))}). Kerberos needs the openssh transport."
        )


def _text(said: str) -> str:
    return decode_output(said[:MAX_TEXT].encode())
