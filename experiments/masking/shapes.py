"""Credentials that can be recognised in any text: by an issuer's prefix, or by their label."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

Span = tuple[int, int]

LONGEST = 2**13  # of one value
CONTEXT = 256  # no label reaches further back from its value

_NUMBER = rb"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_SETTING = re.compile(
    rb"(?i:none|null|true|false|yes|no|on|off|nan|-?inf|auto)|\*+"
    rb"|<.*>|\[.*\]"  # placeholders, and tokenizers' tokens
    rb"|(?:~|\.\.?)/.*|/[a-z][a-z0-9_.-]*/[^+=]*"  # paths
)
_SOURCE_CODE = re.compile(
    rb"\{.*|\$[{(].*|\$[A-Z_]+|(?:args|self|cfg|config|os)\..*|[a-z_.]+[(\[](?:[\w.]*[)\]]+)?"
)
# Between a name and its quoted value in source code
_IN_SOURCE = (
    rb"""(?:: [\w.|\[\] ]{1,40} = | {1,32}= {0,8})(?=['"])"""  # with a type, or aligned
    rb"""|(?<=['"]), (?:type=str, )?(?:default=)?(?=['"][\w-]{0,20}[a-zA-Z0-9]{16})"""  # a default
)
_UNBROKEN = re.compile(rb"[A-Za-z0-9+]{16,}")


def is_setting(value: bytes) -> bool:
    return bool(_SETTING.fullmatch(value))


def _is_placeholder(value: bytes) -> bool:
    """A traceback's line names where a credential comes from."""
    return is_setting(value) or bool(_SOURCE_CODE.fullmatch(value))


def is_number(value: bytes) -> bool:
    """Also with a unit, as in `12.5ms`."""
    return bool(re.fullmatch(_NUMBER + rb"(?:%|[mnu]?s|[kmg]b?)?", value, re.IGNORECASE))


def is_random(value: bytes) -> bool:
    """It has a long stretch that is no word and no number."""
    return any(
        not (run.isdigit() or (run.isalpha() and len(run) < 30)) for run in _UNBROKEN.findall(value)
    )


def _is_password(value: bytes) -> bool:
    is_measurement = is_number(value) and not (value.isdigit() and len(value) >= 6)
    return len(value) >= 3 and not (is_measurement or _is_placeholder(value))


def _is_token(value: bytes) -> bool:
    """`token` is also a word of language models, so the value must look like a credential."""
    if len(value) < 8 or is_number(value) or _is_placeholder(value):
        return False
    has_digit = re.search(rb"[a-zA-Z]", value) and re.search(rb"\d", value)
    return bool(re.fullmatch(rb"[\w.+/=~:-]+", value) and (has_digit or len(value) >= 20))


def _is_key(value: bytes) -> bool:
    return is_random(value) and not _is_placeholder(value)


def _like(pattern: bytes) -> Callable[[bytes], object]:
    return re.compile(pattern).match


@dataclass(frozen=True)
class Shape:
    """The pattern's last group takes a value however short, so that a cut one is noticed.

    It starts with literal text, which `re` finds many times faster than a choice.
    """

    pattern: re.Pattern[bytes]
    is_secret: Callable[[bytes], object]
    any_case: bool


def _prefixed(prefix: bytes, is_secret: Callable[[bytes], object], more: bytes = b"") -> Shape:
    at_word_start = rb"(?:(?<![A-Za-z0-9]%b)|(?<=\\[nt]%b)|(?<=\dm%b))" % ((prefix,) * 3)
    pattern = rb"%b%b([\w%b-]{0,%d})" % (prefix, at_word_start, more, LONGEST)
    return Shape(re.compile(pattern), is_secret, any_case=False)


def _labelled(pattern: bytes, is_secret: Callable[[bytes], object]) -> Shape:
    return Shape(re.compile(pattern), is_secret, any_case=True)


def _assigned(name: bytes, is_secret: Callable[[bytes], object], *, any_case: bool = True) -> Shape:
    """`name=value`, `"name": "value"` and the like."""
    value = rb"""\\?"([^"\r\n]{0,500})|'([^'\r\n]{0,500})|([^\s'"&,;\x1b]{0,%d})""" % LONGEST
    pattern = rb"""%b(?:\\?['"]\]?)?(?:%b|=| = |: {0,8})(?:%b)""" % (name, _IN_SOURCE, value)
    return Shape(re.compile(pattern), is_secret, any_case)


_LONG = _like(rb"[A-Za-z0-9]{16}")
_SHAPES = (
    _prefixed(rb"hf_", _LONG),  # Hugging Face
    _prefixed(rb"gh[pousr]_", _LONG),  # GitHub
    _prefixed(rb"github_pat_", _LONG),
    _prefixed(rb"glpat-", _like(rb".{20}"), rb"."),  # GitLab
    _prefixed(rb"sk-", _like(rb".*[A-Za-z0-9]{16}|(?:ant|proj)-.{20}")),  # OpenAI, Anthropic
    _prefixed(rb"A[KS]IA", _like(rb"[A-Z0-9]{16}")),  # AWS
    _prefixed(rb"AIza", _like(rb".{30}")),  # Google
    _prefixed(rb"ya29\.", _like(rb".{30}"), rb"."),
    _prefixed(rb"xox[abeprs]-", _like(rb".{16}")),  # Slack
    _prefixed(rb"pypi-", _like(rb"AgE.{30}")),
    _prefixed(rb"wandb_v1_", _like(rb".{20}")),
    _prefixed(rb"eyJ", _like(rb"[\w-]+\.[\w-]+\.|.{60}"), rb".="),  # JSON Web Tokens, Neptune
    # Older W&B keys look like commits, so they need the words around them.
    _labelled(
        rb"wandb[ .:](?:login|[^\n]{0,60}?key)[^\n]{0,60}?\b([0-9a-f]{40}\b|[0-9a-f]{1,39}\Z)",
        _like(rb".{40}"),
    ),
    _labelled(rb"hooks\.slack\.com/services/([\w/]{0,200})", _like(rb".{20}")),
    _labelled(rb"bearer {1,8}([\w.~+/=-]{0,%d})" % LONGEST, _is_token),
    _labelled(
        rb"""authorization['"]?[:=] {0,8}['"]?(?:basic|token) ([\w.~+/=-]{0,2000})""",
        _like(rb".{8}"),
    ),
    _labelled(rb"://[^\s/:@]{0,200}:([^\s/]{1,500})(?=@)", bool),  # a URL's password
    _labelled(rb"://[^\s/:@]{0,200}:([^\s/]{0,500})\Z", lambda _: False),  # or its start
    _labelled(rb"://([\w-]{0,500})(?=@|\Z)", is_random),
    _labelled(rb"""curl [^\n]{0,150}?(?:-u|--user) ['"]?[^\s:]{1,60}:([^\s'"]{0,500})""", bool),
    _labelled(
        rb"-----begin [a-z ]{0,20}private key(?: block)?-----"
        rb"((?:[^-]|-(?!----)){0,%d})" % LONGEST,
        bool,
    ),
    _labelled(
        rb"""--[a-z-]{0,20}(?:password|secret|api[-_]?key) ['"]?((?!-)[^\s'"]{0,500})""",
        _is_password,
    ),
    _labelled(rb"""--[a-z_-]{0,20}token ['"]?([^\s'"]{0,2000})""", _is_token),
    *(  # in a sentence, or in .netrc
        _labelled(rb"""%b (?:is:? )?['"]?([^\s'"]{0,500})""" % word, _is_key)
        for word in (b"password", b"token", b"key")
    ),
    _assigned(rb"pass(?:word|wd|phrase)", _is_password),
    _assigned(rb"secret", _is_password),
    _assigned(rb"key(?:(?<=api[_-]key)|(?<=apikey)|(?<=(?:secret|access)[_-]key))", _is_password),
    _assigned(
        rb"_(?:TOKEN(?<![BE]OS_TOKEN)(?<!PAD_TOKEN)(?<!PER_TOKEN)|PASS)",
        lambda value: len(value) >= 6 and _is_password(value),
        any_case=False,
    ),
    _assigned(rb"token", _is_token),
    _assigned(rb"key", _is_key),
    _assigned(rb"sig(?:nature)?", _is_key),  # of a signed URL
)


def find(data: bytes) -> Iterator[tuple[Span, bool]]:
    """Each value that may be a credential, and whether it is one without further bytes."""
    lowered = data.lower()
    for shape in _SHAPES:
        for found in shape.pattern.finditer(lowered if shape.any_case else data):
            start, end = found.span(found.lastindex or 0)
            yield (start, end), bool(shape.is_secret(data[start:end]))
