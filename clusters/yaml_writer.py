"""Writes YAML that `yaml_reader` reads back unchanged.

PyYAML follows YAML 1.1 and the reader follows 1.2, so text is quoted if either version would read
it as something else: `no` and `1:00:00` in 1.1, `1e-5` in 1.2.
"""

import re
import sys
from typing import Any

import yaml

from clusters.text import CURLY_QUOTES
from clusters.yaml_reader import scalar

# The reader takes the first two for typing mistakes, and YAML takes the others for line ends.
_NEEDS_QUOTES = re.compile(f"[{CURLY_QUOTES}\xa0\x85\u2028\u2029]")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = "|" if "\n" in text else None
        if _NEEDS_QUOTES.search(text) or scalar(text) != text:
            style = '"'
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)


_Dumper.add_representer(str, _Dumper.represent_text)


def dump(value: object, **options: Any) -> str:
    """`options` are those of `yaml.dump`."""
    text: str = yaml.dump(
        value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=sys.maxsize, **options
    )
    return text


def flow(value: object) -> str:
    """The value on one line, as it would be written inside a list."""
    return dump([value], default_flow_style=True).strip()[1:-1]


def quoted(text: str) -> str:
    written = yaml.dump(text, default_style='"', allow_unicode=True, width=sys.maxsize)
    return written.strip()
