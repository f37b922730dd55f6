"""Telling what training measures from what it is configured with, by name."""

import re
from enum import Enum, auto
from functools import lru_cache

NAME = r"[A-Za-z][\w/@.-]{0,79}"
NUMBER = (
    r"[-+]?(?:(?:[0-9]{1,40}(?:\.[0-9]{0,40})?|\.[0-9]{1,40})(?:[eE][-+]?[0-9]{1,3})?"
    r"|(?ai:nan|inf(?:inity)?))"
)
# What printing a one-element tensor or array puts before its number.
WRAPPER = r"(?:tensor\(|tf\.Tensor\(|(?:np\.float\d\d|[aA]rray)\()\[?"
WORD = re.compile(r"[A-Za-z][A-Za-z0-9]{1,40}")


class Kind(Enum):
    METRIC = auto()
    SCHEDULE = auto()  # worth a curve beside a metric, but a setting when alone
    SETTING = auto()
    BOOKKEEPING = auto()
    UNKNOWN = auto()


def _words(words: str) -> re.Pattern[str]:
    return re.compile(f"_(?:{words})_")


# The first that matches decides, so loss_weight is a setting and loss_time is bookkeeping.
_KINDS = {
    Kind.BOOKKEEPING: re.compile(
        r"_(?:time|runtime|elapsed|eta|duration|took|secs?|seconds?|ms|speed|throughput|flos|mem"
        r"|memory|pid|port|version|v_num|date|timestamp|rss|ave_cpu|exit_code|exit_status)_"
        r"|^_(?:(?:local_|global_)?(?:rank|step|steps)|epoch|iter|iteration|it|batch|batch_idx|round"
        r"|episode|update|gpu|node|worker|fold|line|data|id|cuda)_$"
    ),
    Kind.SCHEDULE: _words("lr|learning_rate|grad_norm|gnorm"),
    Kind.SETTING: _words(
        "weights?|scale|coeff?|coefficient|lambda|thresh|threshold|smoothing|factor|alpha|beta"
        "|gamma|margin|target|delta|patience|eps|epsilon|tol|tolerance|decay|ratio|freq|frequency"
        "|interval|every|type|fn|clip|use|num|n|size|seed|epochs|momentum|dropout|optimizer"
        "|workers|layers|dim|warmup|limit|goal|stop|stopping|baseline|penalty|mult|multiplier"
        "|packet|gain|bonus|temperature"
    ),
    Kind.METRIC: _words(
        "[a-z]*loss(?:es)?[a-z]?|acc|accuracy|cost|err|error|mse|rmse|mae|mape|nll|ppl|perplexity"
        "|auc|auroc|f1|precision|recall|bleu|rouge[a-z]*|wer|cer|m?iou|dice|psnr|ssim|map|reward"
        "|elbo|kld?|r2|top[15]|prec|score|fid|bpc|(?:cross)?entropy"
    ),
}
_ALSO_OTHER_THINGS = re.compile(
    r"(?i)(?!train|val|test|eval).*(?:err|error|precision|prec|map|cost)"
)
_HELD_OUT = re.compile(
    r"(?ai)(?<![a-z])(?:(val)(?:id(?:at(?:ion|ing|e))?)?|(test|eval))(?:ing|uating|uation)?(?![a-z_])"
)

_ASIDE = re.compile(
    r"Namespace\(|\w(?:Error|Exception|Warning): (?![\d.]+\b)|\bWARN|\bERROR\b"
    r"|^\++ |(?:^|\s)--[a-z]|^ {4}.*(?:; |\w\(\w{1,40}=)"  # commands and source code
    r"|^(?:Step|STEP) \d+/\d+ ?: (?:FROM|RUN|ENV|ARG|COPY|ADD|LABEL) "  # a container's build
    r"|(?i:\b(?:improved from|loaded|loading|resum(?:ed|ing)|restor(?:ed|ing)|arguments|args"
    r"|config|configuration|hyperparameters|hparams|options|settings|parameters|params)"
    r"\b(?![=.]|:? \d))"
)


@lru_cache(maxsize=4096)
def kind_of(name: str) -> Kind:
    parted = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", name).lower()
    whole = "_{}_".format(re.sub(r"[^a-z0-9]+", "_", parted))
    without_digits = re.sub(r"\d+_", "_", whole)
    for kind, pattern in _KINDS.items():
        if pattern.search(whole) or pattern.search(without_digits):
            return kind
    return Kind.UNKNOWN


def names_a_metric(text: str) -> bool:
    return Kind.METRIC in map(kind_of, WORD.findall(text))


def is_measured(name: str, number: str) -> bool:
    """Whether this is a metric's value. `Error: 404` and `precision: 16` are not."""
    if kind_of(name) is not Kind.METRIC:
        return False
    return is_fraction(number) or not _ALSO_OTHER_THINGS.fullmatch(name)


def held_out_phase(text: str) -> str | None:
    """`val`, `test` or `eval`, if the text says that it is about one of them."""
    match = _HELD_OUT.search(text)
    return match and (match[1] or match[2]).lower()


def in_phase(phase: str | None, tag: str) -> str:
    """Keep a validation loss that is printed as plain `loss` off the training curve."""
    named = re.match(r"(?i)train|val|test|eval", tag)
    return f"{phase}_{tag}" if phase and not named and kind_of(tag) is Kind.METRIC else tag


def is_aside(text: str) -> bool:
    """Whether the text quotes values, as a warning or a list of settings does."""
    return bool(_ASIDE.search(text))


def is_fraction(number: str) -> bool:
    return not number.lstrip("+-").isdigit()
