"""Decides from a table's column names whether it logs training, and what each column is for."""

import re
from collections.abc import Iterable
from enum import Enum, auto
from functools import lru_cache

from experiments.readers.printed.names import NameRole
from experiments.readers.printed.names import role_of as name_role


class ColumnRole(Enum):
    COUNTER = auto()
    TIME = auto()
    PHASE = auto()  # its cells say train or val
    GROUP = auto()  # its cells say which of several curves a row belongs to
    SAMPLE = auto()  # only a table of data, predictions or trials has it
    METRIC = auto()
    AMBIGUOUS_METRIC = auto()  # data sets have a score or a cost too
    SETTING = auto()
    OTHER = auto()
    UNKNOWN = auto()


# In the order in which they are preferred as the step.
_COUNTERS = (
    "(?:trainer_|train_)?global_step|(?:time_)?total_timesteps|timesteps_total",
    "(?:train_|training_)?step|current_steps",
    "(?:training_)?iter(?:ation)?|itr|update",
    "batch(?:_idx)?",
    "episode",
    "(?:train_|trainer_)?epoch",
    "round",
)
_COUNTER_PATTERNS = [re.compile(f"(?:{it})(?:_n[ou]m?)?") for it in _COUNTERS]
_ROLES = {
    ColumnRole.TIME: "time|timestamp|wall_?time|date_?time|date",
    ColumnRole.PHASE: "phase|split|mode|stage|set|subset|event",
    ColumnRole.GROUP: "fold|client|client_id|node|node_id|rank|seed|model|model_name|run",
    ColumnRole.SAMPLE: (
        r"(?:(?:sample|example|image|img|item|user|patient|subject|row|doc|file|question|trial)_?)"
        r"(?:id|idx|index|name|path|no)?|id|idx|path|text|sentence|prompt|completion|response"
        r"|answer|input|output|smiles|[xy]_?\d*|y_(?:true|pred|hat|score|prob)|gt|ground_truth"
        r"|(?:true_|actual_)?(?:label|target|class)s?|actual|truth|(?:logit|feature|feat)s?(?:_?\w+)?"
        r"|pred(?:s|ict(?:ed|ions?))?(?:_\w+)?|prob(?:a|s|ability)?(?:_\w+)?"
        r"|(?:action|obs|observation|state)s?(?:_?\d+)?|uuid"
        r"|(?:case|video|slide|scan|study|series|clip|utterance|query|instance|class)_(?:id|idx)"
    ),
}
_ROLE_PATTERNS = {role: re.compile(pattern) for role, pattern in _ROLES.items()}
# A statistic of predictions or features, such as CLIP's logit_scale, is logged like a loss.
_STATISTIC = re.compile(r".+_(?:mean|avg|std|var|min|max|norm|scale|rate|ratio)")
_AMBIGUOUS = re.compile(
    r"(?!.*(?:train|val|test|eval|loss|acc|f1))"
    r".*(?:score|cost|err|precision|prec|recall|map$|entropy|reward|return)"
)
_EPISODE_METRIC = re.compile(r"(?:.*_)?(?:rew|returns?)(?:_.*)?")
# It says more than `step` or `round`, which all sorts of data have, that a model is being trained.
_TRAINING_COUNTER = re.compile(r"epoch|episode|iter|global_step|timesteps")
_PHASED = re.compile(r"(?:train|val)")
_PHASE_PREFIX = re.compile(r"(?:train(?:ing)?|e?val|valid(?:ation)?)_")


@lru_cache(maxsize=2**14)
def role_of(name: str) -> ColumnRole:
    if counter_order(name) is not None:
        return ColumnRole.COUNTER
    words, kind = normalized(name), name_role(name)
    is_metric = kind is NameRole.METRIC or _EPISODE_METRIC.fullmatch(words)
    if is_metric and not _AMBIGUOUS.match(words):
        return ColumnRole.METRIC
    for role, pattern in _ROLE_PATTERNS.items():
        if pattern.fullmatch(words) and not _STATISTIC.fullmatch(words):
            return role
    if is_metric:
        return ColumnRole.AMBIGUOUS_METRIC
    if kind is NameRole.SETTING:
        return ColumnRole.SETTING
    return ColumnRole.UNKNOWN if kind is NameRole.UNKNOWN and words else ColumnRole.OTHER


@lru_cache(maxsize=2**14)
def counter_order(name: str) -> int | None:
    """For a counter, its place in the order of preference."""
    words = normalized(name)
    return next((n for n, it in enumerate(_COUNTER_PATTERNS) if it.fullmatch(words)), None)


def is_counter(name: str) -> bool:
    return counter_order(name) is not None


@lru_cache(maxsize=2**14)
def normalized(name: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", name.lower()))


def logs_training(names: Iterable[str], *, has_free_text: bool) -> bool:
    roles = {normalized(name): role_of(name) for name in names}
    kinds = set(roles.values())
    if ColumnRole.SAMPLE in kinds:
        return False
    counters = [name for name, role in roles.items() if role is ColumnRole.COUNTER]
    if not counters:  # as pandas saves Keras's history
        losses = [it for it, role in roles.items() if role is ColumnRole.METRIC and "loss" in it]
        is_plain = kinds <= {ColumnRole.METRIC, ColumnRole.AMBIGUOUS_METRIC, ColumnRole.OTHER}
        return is_plain and any(map(_PHASED.search, losses))
    if ColumnRole.METRIC in kinds or any("timesteps" in name for name in counters):
        return True
    is_measured = ColumnRole.AMBIGUOUS_METRIC in kinds or any(
        role is ColumnRole.UNKNOWN and _PHASE_PREFIX.match(name) for name, role in roles.items()
    )
    if not is_measured or has_free_text:
        return False
    return any(map(_TRAINING_COUNTER.search, counters)) or (
        ColumnRole.UNKNOWN not in kinds and any("step" in name for name in counters)
    )
