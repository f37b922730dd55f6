"""How the frozen code of runs differs."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from experiments import masking
from experiments.files import frozen_code
from experiments.files.frozen_code import File
from experiments.models import Experiment, Run
from experiments.spec import diffs

MAX_DIFFS = 5
MAX_FILES = 1000  # that are named in one
MAX_READ_BYTES = 8 * 2**20  # for one
SECONDS = 3  # for one; the files that are left are only named
_HIDDEN_CHANGE = "\\ Only text that is hidden as a credential differs.\n"


@dataclass(frozen=True)
class CodeDiff:
    old: Run
    new: Run
    diff: str | None
    problem: str = ""

    @property
    def sides(self) -> list[tuple[str, Run]]:
        return [("From", self.old), ("To", self.new)]


def against_first(runs: Sequence[Run]) -> list[CodeDiff]:
    """One for each code that is not known to be the same as the first run's."""
    by_code: dict[object, Run] = {}
    for run in runs:
        experiment = run.experiment
        content = frozen_code.code_hash(experiment) or experiment.commit or experiment.pk
        by_code.setdefault(experiment.spec.code and content, run)
    distinct = list(by_code.values())
    too_many = f"At most {MAX_DIFFS} diffs are shown. Compare fewer runs."
    found = [
        _between(runs[0], run) if count < MAX_DIFFS else CodeDiff(runs[0], run, None, too_many)
        for count, run in enumerate(distinct[1:])
    ]
    return [it for it in found if it.diff != ""]


def _between(old: Run, new: Run) -> CodeDiff:
    before, after = frozen_code.listing(old.experiment), frozen_code.listing(new.experiment)
    if before is None or after is None:
        lacking = old if before is None else new
        why = frozen_code.why_no_listing(lacking.experiment)
        return CodeDiff(old, new, None, f"Run {lacking.pk}: {why}")
    return CodeDiff(old, new, _diff(old.experiment, new.experiment, before, after))


def _diff(
    old: Experiment, new: Experiment, before: Mapping[str, File], after: Mapping[str, File]
) -> str:
    pairs = {path: (before.get(path), after.get(path)) for path in before.keys() | after.keys()}
    changed = [path for path, (a, b) in pairs.items() if not (a and b and a.digest == b.digest)]
    # Edited files say more than new ones, which may be thousands of data files.
    changed.sort(key=lambda path: (None in pairs[path], not path.endswith(".py"), path))
    readable, room = [], MAX_READ_BYTES
    for path in changed[:MAX_FILES]:
        sizes = [file.size for file in pairs[path] if file]
        size = sum(diffs.MAX_BYTES + 1 if it is None else it for it in sizes)
        if size <= min(room, diffs.MAX_BYTES):
            readable.append(path)
            room -= size
    olds, news = _contents(old, before, readable), _contents(new, after, readable)
    secrets = [masking.secrets_of(old), masking.secrets_of(new)]
    # Never across users, who could otherwise test guesses at a teammate's secret.
    if old.account.user_id == new.account.user_id:
        secrets = [secrets[0] | secrets[1]] * 2
    parts, deadline = [], time.monotonic() + SECONDS
    for path in changed[:MAX_FILES]:
        if (path not in olds and path not in news) or time.monotonic() > deadline:
            parts.append(diffs.header(path) + diffs.TOO_BIG)
            continue
        texts = [_masked(olds.get(path), secrets[0]), _masked(news.get(path), secrets[1])]
        is_hidden = texts[0] == texts[1]
        parts.append(
            diffs.header(path) + _HIDDEN_CHANGE if is_hidden else diffs.of_file(path, *texts)
        )
    return diffs.cleaned("".join(parts) + diffs.CUT * (len(changed) > MAX_FILES))


def _contents(
    experiment: Experiment, files: Mapping[str, File], paths: Sequence[str]
) -> dict[str, bytes]:
    """A link counts as a file that holds its target, as for git."""
    wanted = [files[path] for path in paths if path in files]
    links = {file.path: file.link.encode(errors="replace") for file in wanted if file.link}
    return links | frozen_code.read(experiment, [file.path for file in wanted if not file.link])


def _masked(data: bytes | None, secrets: frozenset[bytes]) -> bytes | None:
    """Before the diff is made, whose context may not reach to the start of a private key."""
    return data if data is None or b"\0" in data else masking.log(data, secrets, final=True)
