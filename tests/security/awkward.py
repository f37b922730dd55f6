"""Text that means something to a shell, a scheduler, a path, a page, a header or a spreadsheet."""

import random
import re

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

CANARY = "canary"  # the file that appears if text is run
MARK = "x-mark"  # the element or attribute that appears if text is taken for HTML
PIECES = [
    *"'\"\\$`!#*?~;&|<>(){}[]%=+-@,:/ ",
    *(f"$(>{CANARY})", f"`>{CANARY}`", f";>{CANARY};", "$HOME", "${x", "%s", "%j", "\\n", "EOF"),
    *("../", "--", "#$ -l x", "#SBATCH -x", "{{x}}", "{% x %}", "=1+1", "=?utf-8?q?a=0Ab?="),
    *(f"<{MARK}>", f'" {MARK}="', f"' {MARK}='", "</textarea>", "</script>", "&amp;"),
    *("é", "日本", "\U0001f642", "\u00a0", "\u202e"),
]
BREAKS = ["\n", "\r", "\r\n", "\n#", "\t", "\x01", "\x0b", "\x0c", "\x1e", "\x7f", "\x85", "\u2028"]

ANY = st.lists(st.sampled_from(PIECES + BREAKS), min_size=1, max_size=5).map("".join)
LINE = st.lists(st.sampled_from(PIECES), min_size=1, max_size=5).map("".join)


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
    )


def batch(count, *, breaks=False, without="(?!)"):
    """Distinct strings that hold, between them, every piece that `without` does not match."""
    pieces = [it for it in PIECES + BREAKS * breaks if not re.search(without, it)]
    random.Random(count).shuffle(pieces)
    return [f"a{n}{''.join(pieces[n::count])}z" for n in range(count)]
