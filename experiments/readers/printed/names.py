"""What a value's name says: whether training measures it, and on which set."""

import re
from enum import Enum, auto
from functools import lru_cache

NAME = r"[A-Za-z][\w/@.-]{0,79}(?:(?<=\d):0?\.95)?"
NUMBER = r"(?:[0-9]+(?:\.[0-9]*)?|[-+]?(?ai:nan|inf(?:inity)?))"  # in a shape's text
GROUPED_NUMBER = rf"(?:[0-9]+(?:\u2019[0-9]+)+(?:\.[0-9]*)?|{NUMBER})"  # or 1,200.5
# What printing a one-element tensor or array puts before its number.
WRAPPER = r"(?:tensor\(|tf\.Tensor\(|(?:np\.float\d\d|[aA]rray)\()\[?"
WORD = re.compile(r"[A-Za-z][A-Za-z0-9]{1,40}")

PHASES = {
    **{phase: phase for phase in ("train", "val", "test", "eval", "dev")},
    "training": "train",
    "trn": "train",
    "validation": "val",
    "valid": "val",
    "testing": "test",
}


class NameRole(Enum):
    METRIC = auto()
    SCHEDULE = auto()  # worth a curve beside a metric, but a setting when alone
    SETTING = auto()
    BOOKKEEPING = auto()
    UNKNOWN = auto()


def _words(words: str) -> re.Pattern[str]:
    return re.compile(f"_(?:{words})_")


# The first that matches decides, so loss_weight is a setting and loss_time is bookkeeping.
_ROLES = (
    (
        NameRole.BOOKKEEPING,
        re.compile(
            r"_(?:time|runtime|elapsed|eta|duration|dur|took|secs?|seconds?|ms|speed|throughput"
            r"|t?flos|tflops|mem|memory|pid|port|version|v_num|date|timestamp|rss|ave_cpu"
            r"|exit_code|exit_status|remaining|fps|wps|ups|tps|ips|wall|skipped"
            r"|timing|loss_scale|gb_free|(?:reader|batch)_cost|copypaste|(?:tflop|tokens)_s)_"
            r"|_(?:samples|iterations|tokens|timesteps|count|sents|(?:it|tok|tokens|img|samples)_s)_$"
            r"|^_(?:(?:local_|global_|micro_)?(?:rank|step|steps)|epoch|iter|iteration|it|batch"
            r"|batch_idx|round|episode|update|gpu|node|worker|fold|line|data|id|cuda|best"
            r"|best_(?:epoch|step|iter(?:ation)?)|run|client|site|progress|s)_$"
        ),
    ),
    (NameRole.SCHEDULE, _words("lr|learning_rate|grad_norm|gnorm")),
    (
        NameRole.METRIC,
        re.compile(r"_(?:clip|margin|weight|scale|size|gamma|beta|alpha)_loss_$|^_learn_$"),
    ),
    (
        NameRole.SETTING,
        _words(
            "weights?|scale|coeff?|coefficient|lambda|thresh|threshold|smoothing|factor|alpha|beta"
            "|gamma|margin|target|delta|patience|eps|epsilon|tol|tolerance|decay|ratio|freq"
            "|frequency|interval|every|type|fn|clip|use|num|n|size|seed|epochs|momentum|dropout"
            "|optimizer|workers|layers|dim|warmup|limit|goal|stop|stopping|baseline|penalty|mult"
            "|multiplier|packet|gain|bonus|temperature|bsz|wpb"
        ),
    ),
    (
        NameRole.METRIC,
        _words(
            "[a-z]*loss(?:es)?[a-z]?|m?acc|accuracy|cost|err|m?error|mse|rmse|mae|mape|nll|ppl"
            "|perplexity|auc|auroc|aucpr|auprc|f1|precision|recall|bleu|rouge[a-z]*|wer|cer|m?iou"
            "|dice|psnr|ssim|map|ap|rewards?|rew|elbo|kld?|r2|top[15]|prec|score|fid|bpc|bpb|ndcg"
            "|mrr|[a-z]*entropy|(?:episode|episodic|ep|avg|mean|average)_ret(?:urn)?"
        ),
    ),
)
_HELD_OUT = re.compile(
    r"(?ai)(?<![a-z])(?:(val)(?:id(?:at(?:ion|ing|e))?)?|(test|eval|(?<!/)dev))"
    r"(?:ing|uating|uation|uate|uator)?(?![a-z_])"
)
_TRAINING = re.compile(r"(?ai)(?<![a-z])(?:train(?:ing)?|trn)(?![a-z_])")
_HAS_PHASE = re.compile(r"(?i)train|val(?!ue)|test|eval|dev(?![a-z])")
_ALSO_OTHER_THINGS = re.compile(
    r"(?i)(?!train|val|test|eval).*(?:err|error|precision|prec|ap|cost)"
)
_FILLERS = re.compile(
    "(?i)train(?:ing|er)?|trn|results?|summary|metrics|stats|averaged|set|data(?:set)?|split|model|phase"
    "|net|the|at|on|of|for|after|end|final|finished|done|complete|running|start(?:ing)?|learning|sec"
)
_BEST = re.compile(r"(?i)\W*(?:(?:the|new|current|overall|final) )?best(?![a-z])")
_QUOTES_VALUES = re.compile(
    r"Namespace\(|\w(?:Error|Exception|Warning): (?![\d.]+\b)|\bWARN|\bERROR\b(?! ?[:=] *\d+\.)"
    r"|^\++ |(?:^|\s)--[a-z]|^ {4}.*(?:; |\w\(\w{1,40}=)"  # commands and source code
    r"|^(?:Step|STEP) \d+/\d+ ?: (?:FROM|RUN|ENV|ARG|COPY|ADD|LABEL) "  # a container's build
    r"|(?:(?:=|: )(?:True|False|None)\b.{0,200}?){3}"  # a list of options
    r"|^wandb: "  # its summary repeats the last values
    r"|(?i:\b(?:improved from|loaded|loading|resum(?:ed|ing)|restor(?:ed|ing)|arguments|args"
    r"|config|configuration|hyperparameters|hparams|options|settings|parameters|params)"
    r"\b(?![=.]|:? \d| norm))"
)


@lru_cache(maxsize=4096)
def role_of(name: str) -> NameRole:
    parted = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", "_", name).lower()
    whole = "_{}_".format(re.sub(r"[^a-z0-9]+", "_", parted).strip("_"))
    without_digits = re.sub(r"_?\d+_", "_", whole)
    for role, pattern in _ROLES:
        if pattern.search(whole) or pattern.search(without_digits):
            return role
    return NameRole.UNKNOWN


def names_a_metric(text: str) -> bool:
    return NameRole.METRIC in map(role_of, WORD.findall(text))


def is_measured(name: str, number: str) -> bool:
    """Whether this is a metric's value. `Error: 404` and `precision: 16` are not."""
    if role_of(name) is not NameRole.METRIC:
        return False
    return is_fraction(number) or not _ALSO_OTHER_THINGS.fullmatch(name)


def is_worth_a_curve(name: str, number: str) -> bool:
    """Of a value beside a metric. A setting with a fraction may follow a schedule."""
    role = role_of(name)
    return role is not NameRole.BOOKKEEPING and (
        role is not NameRole.SETTING or is_fraction(number)
    )


def held_out_phase(text: str) -> str | None:
    """`val`, `test`, `eval` or `dev`, if the text says that it is about one of them."""
    match = _HELD_OUT.search(text)
    return match and (match[1] or match[2]).lower()


def is_about_training(text: str) -> bool:
    return bool(_TRAINING.search(text))


def in_phase(phase: str | None, tag: str) -> str:
    """Keep a validation loss that is printed as plain `loss` off the training curve."""
    if phase and not _HAS_PHASE.match(tag) and role_of(tag) in (NameRole.METRIC, NameRole.UNKNOWN):
        return f"{phase}_{tag}"
    return tag


def quotes_values(text: str) -> bool:
    """Whether the text only quotes values, as a warning or a list of settings does."""
    return bool(_QUOTES_VALUES.search(text))


def is_filler(word: str) -> bool:
    """Whether a word may stand beside values without making them something else."""
    return bool(_FILLERS.fullmatch(word) or held_out_phase(word))


def repeats_the_best(text: str) -> bool:
    """As `Best epoch: 3, val_loss: 0.2` does, whose values are not the latest."""
    return bool(_BEST.match(text))


def is_fraction(number: str) -> bool:
    return not number.isdigit()
