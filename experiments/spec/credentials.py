"""Moves credentials typed into `command`, `setup` or `script` to `env`, which is encrypted.

Each is replaced by a reference to its variable, so the shell gives the program the same text.
One in `params` is refused, since parameters are shown and exported with every run.
"""

import re
from collections.abc import Mapping
from itertools import count
from string import ascii_letters, digits
from typing import Any

from experiments.masking import HIDDEN, shapes
from experiments.spec.batch.script import BatchScript, read_script
from experiments.spec.errors import SpecError
from experiments.spec.fields import plain_key
from experiments.spec.placeholders import REFERENCE
from experiments.spec.quoting import PLACEHOLDER_MARK, QuotingError, find_quoting

_SHELL_TEXT = ("command", "setup", "script_args")
_PREFIX_CHARACTERS = f"{ascii_letters}{digits}_-".encode()
_LITERAL = re.compile(r"[\w.+/=:@%,-]+", re.ASCII)  # means the same under any quoting


def move_to_env(document: Mapping[str, Any]) -> dict[str, Any]:
    """For a document that `parse` has accepted."""
    moved = dict(document)
    env_key = next((key for key in document if plain_key(key) == "env"), "env")
    env = dict(document.get(env_key) or {})
    for key, value in document.items():
        if plain_key(key) in _SHELL_TEXT and value:
            text = "\n".join(map(str, value)) if isinstance(value, list) else str(value)
            if (replaced := _replace(text, env)) != text:
                moved |= {key: replaced, env_key: env}
        elif plain_key(key) == "script" and value:
            script = read_script(value)
            if (replaced := _replace_in_script(script, env)) != script.text:
                moved |= {key: {"filename": script.filename, "text": replaced}, env_key: env}
        elif plain_key(key) == "params":
            _refuse_in_params(value, "params")
    for key in (key for key in document if plain_key(key) == "steps" and document[key]):
        moved[key] = [_move_in_step(step, env) for step in document[key]]
    return moved


def _move_in_step(step: Mapping[str, Any], shared: Mapping[str, Any]) -> dict[str, Any]:
    """A new variable must not take the name of one that the steps share."""
    key = next((key for key in step if plain_key(key) == "env"), "env")
    own = step.get(key) or {}
    moved = move_to_env({**step, key: {**shared, **own}})
    env = {name: it for name, it in moved.pop(key).items() if name in own or name not in shared}
    return moved | ({key: env} if env else {})


def _refuse_in_params(value: object, path: str) -> None:
    """Only a long random text counts, as `secret` and `token` also name ordinary parameters."""
    if isinstance(value, Mapping):
        for name, inner in value.items():
            _refuse_in_params(inner, f"{path}.{name}")
    elif isinstance(value, str):
        data = f"{path}={value}".encode(errors="replace")
        if any(
            is_secret and shapes.is_random(data[a:b]) for (a, b), is_secret in shapes.find(data)
        ):
            advice = "Give it under env, and write that variable in the command."
            cause = "This looks like a credential, which the whole project would see."
            raise SpecError.at(path, f"{cause} {advice}")


def _replace_in_script(script: BatchScript, env: dict[str, Any]) -> str:
    if not script.is_shell:
        if _replace(script.text, {}) != script.text:
            cause = "holds a credential, which the whole project would see. Give it under env"
            raise SpecError.at("script", f"{script.filename} {cause}")
        return script.text
    # A directive such as --export=TOKEN=... is a comment, where no variable can stand.
    for option in script.header.passed:
        for name, value in re.findall(r"(\w+)=([^\s,=\"']+)(?![^\s,\"'])", option.typed):
            if _replace(f"{name}={value}", {}) != f"{name}={value}":
                env.setdefault(name, value)
    return _replace(script.text, env)


def _replace(text: str, env: dict[str, Any]) -> str:
    data = text.encode()
    # A span leaves out an issuer's prefix, such as hf_, which belongs to the value.
    found = {
        data[len(data[:start].rstrip(_PREFIX_CHARACTERS)) : end]
        for (start, end), is_secret in shapes.find(data)
        if is_secret
    }
    for secret in sorted((it.decode(errors="replace") for it in found), key=lambda it: -len(it)):
        if not _LITERAL.fullmatch(secret):
            continue
        whole_word = rf"(?<![\w$]){re.escape(secret)}(?!\w)"
        try:
            marked, quotings = find_quoting(re.sub(whole_word, PLACEHOLDER_MARK, text))
        except QuotingError:  # no variable can stand there, as inside ${...}
            continue
        name = next(it for n in count(1) if env.get(it := f"SECRET_{n}", secret) == secret)
        text, *parts = marked.split(PLACEHOLDER_MARK)
        for quoting, part in zip(quotings, parts, strict=True):
            if quoting in REFERENCE:
                env[name] = secret
            text += (REFERENCE[quoting] % name if quoting in REFERENCE else HIDDEN) + part
    return text
