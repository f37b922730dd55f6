"""Masks credentials in logs and messages, which every member of a project can read."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import Any, Protocol

from experiments.masking import shapes, variables
from experiments.masking.shapes import CONTEXT, LONGEST, Span

__all__ = ["CONTEXT", "HIDDEN", "LONGEST", "log", "message", "secrets_in", "secrets_of", "text"]

HIDDEN = "[hidden]"

_STARS = bytes(byte if byte in b"\r\n" else ord("*") for byte in range(256))


class HasDocument(Protocol):
    @property
    def document(self) -> Mapping[str, Any]: ...


def secrets_of(experiment: HasDocument) -> frozenset[bytes]:
    """The values of its `env` that are credentials, or look like them."""
    env = experiment.document.get("env") or {}
    return secrets_in(tuple((name, str(value)) for name, value in env.items()))


@lru_cache(256)
def secrets_in(env: tuple[tuple[str, str], ...]) -> frozenset[bytes]:
    found = (secret for name, value in env for secret in variables.secrets_in(name, value))
    return frozenset(secret.encode(errors="replace") for secret in found)


def message(content: str, experiment: HasDocument) -> str:
    """For a message from a cluster or a program that is stored with the experiment."""
    return content and text(content, secrets_of(experiment))


def text(content: str, secrets: Collection[bytes] = ()) -> str:
    data = content.encode(errors="surrogatepass")
    spans = [span for span, is_secret in shapes.find(data) if is_secret]
    for start, end in reversed(_merged([*spans, *_occurrences(data, secrets)])):
        data = data[:start] + HIDDEN.encode() + data[end:]
    return data.decode(errors="replace")


def log(data: bytes, secrets: Collection[bytes], *, before: bytes = b"", final: bool) -> bytes:
    """`data` with a star for each byte of a credential, so that offsets and lines stay.

    `before` is what precedes it in the log. Unless `final`, the result stops short of an ending
    that may turn out to be a credential, which the caller passes again with what follows it.
    """
    whole = before + data
    spans, held_from = list(_occurrences(whole, secrets)), len(whole)
    for (start, end), is_secret in shapes.find(whole):
        if is_secret:
            spans.append((start, end))
        if end == len(whole):
            held_from = min(held_from, start)
    held_from = min([held_from, *(_cut_occurrence(whole, secret) for secret in secrets)])
    masked = bytearray(whole)
    for start, end in _merged(spans):
        masked[start:end] = whole[start:end].translate(_STARS)
        if start < held_from < end:
            held_from = start
    stop = len(whole) if final else max(held_from, len(whole) - LONGEST)
    return bytes(masked[len(before) : stop])


def _occurrences(data: bytes, secrets: Iterable[bytes]) -> Iterator[Span]:
    for secret in secrets:
        end = 0
        while (start := data.find(secret, end)) >= 0:
            yield start, (end := start + len(secret))


def _cut_occurrence(data: bytes, secret: bytes) -> int:
    """Where the longest ending of `data` starts that is a beginning of the secret."""
    start = max(len(data) - len(secret), -1)
    while (start := data.find(secret[:1], start + 1)) >= 0:
        if secret.startswith(data[start:]):
            return start
    return len(data)


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged
