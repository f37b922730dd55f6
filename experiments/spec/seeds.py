"""Which parameter is a random seed, by its name or by how the command passes it."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache

from experiments.spec.batch.script import ARRAY_INDEX
from experiments.spec.placeholders import ARGS, LABEL, PLACEHOLDER

MAX_SEEDS = 1000

_USUAL_NAMES = ("seed", "rng_seed", "random_seed", "random_state")
_SEED_NAME = re.compile(
    r"(?:(?!(?:n|num|number|max|use|no|fix|set)_seed)\w*_)?"
    r"(?:rand|random|rng|manual|data|init|pythonhash|np|torch)?seed"
    r"(?:s|_?\d+|_(?:everything|all|val|value|id|idx|index|no|num|number|data|init|split|env"
    r"|model|train|torch|numpy|np|tf))?"
    r"|(?:\w*_)?(?:rand(?:om)?_?state|p?rng(?:_?(?:key|state))?)"
)
_OF_DATA = re.compile(r"data|split|fold|(?<![a-z])(?:cv|test|eval)(?![a-z])")
# What a run is called, where it writes and where it ran, none of which changes its result
_INCIDENTAL_NAME = re.compile(
    r"(?:\w*_)?(?:(?:out|output|save|log|logging|work|run|result|exp|experiment|job|checkpoint|ckpt"
    r"|tb|tensorboard|default_root)s?_?(?:dir|directory|folder)"
    r"|(?:out|output|save|log|result)s?_?(?:path|file|prefix)"
    r"|(?:run|exp|experiment|job|wandb|wandb_run|slurm_job|hub_model)_?(?:name|id))"
    r"|out|output|dir|(?:start_)?time_?stamp|start_time|hostname|pid"
    r"|master_(?:port|addr)|device|gpu_id"
)
_ARRAY_TASK = re.compile(r"\b(?:SLURM_ARRAY_TASK_ID|SGE_TASK_ID|PBS_ARRAY_INDEX|PBS_ARRAYID)\b")
# The option, variable or redirection whose value the text after it belongs to
_RECEIVER = re.compile(
    r"""(?:--?([\w.-]+)[ \t]+|([\w.-]+)=|(>)[ \t]*)(?:\$\(\([^;|&\n]*|"[^"\n]*|[^\s=]*)\Z"""
)
_NO_EFFECT = re.compile(r"\s*(?:#|(?:echo|printf|mkdir)\b[^;|&]*\Z)")


@lru_cache(maxsize=4096)
def is_seed(name: str) -> bool:
    """For `seed`, `--random-seed`, `+trainer.seed`, `dataSeed`, `random_state` and the like."""
    return bool(_SEED_NAME.fullmatch(_last_part(name)))


@lru_cache(maxsize=4096)
def is_incidental(name: str) -> bool:
    """For `output_dir`, `run_name` and the like."""
    last = _last_part(name)
    if last in ("name", "dir"):  # model.name and data.dir are real settings
        last = "_".join(map(_last_part, re.split(r"[./]", name)[-2:]))
    return bool(_INCIDENTAL_NAME.fullmatch(last))


def passed_as_seeds(command: str) -> list[str]:
    """The parameters that serve only as a seed, as in `--seed {{n}}` or `SEED=$SGE_TASK_ID`."""
    seeds, others = _uses(command)
    return [name for name in seeds if name not in others and name != LABEL]


def reads_label(command: str) -> bool:
    """Whether a run's label is one of its settings, as in `--config {{id}}.yaml`."""
    return LABEL in _uses(command)[1]


def _uses(command: str) -> tuple[list[str], set[str]]:
    """The names that it passes as a seed, and those that it passes as some other setting."""
    uses = [(found[1], found.start()) for found in PLACEHOLDER.finditer(command) if found[1]]
    uses += [(ARRAY_INDEX, found.start()) for found in _ARRAY_TASK.finditer(command)]
    seeds, others = [], set()
    for name, place in uses:
        before = command[max(place - 200, 0) : place].rpartition("\n")[2]
        found = _RECEIVER.search(before)
        receiver = found[found.lastindex or 0] if found else ""
        if _NO_EFFECT.match(before) or receiver == ">" or is_incidental(receiver):
            continue
        if is_seed(receiver):
            seeds.append(name)
        else:
            others.add(name)
    return list(dict.fromkeys(seeds)), others


def choose(known: Iterable[str], fixed: Collection[str], command: str, default: str) -> str:
    """The parameter that repeats set. `fixed` are those of `known` that no run changes.

    A seed of the data is fixed on purpose, so it is set only if the command passes no other.
    """
    general = [name for name in known if is_seed(name) and not _OF_DATA.search(_plain(name))]
    passed = [name for name in passed_as_seeds(command) if name != ARRAY_INDEX]
    takes_all = any(found[1] == ARGS for found in PLACEHOLDER.finditer(command))
    candidates = (
        *(found[1] for found in PLACEHOLDER.finditer(command) if found[1] == "seed"),
        *(name for name in [*passed, *general] if _plain(name) in _USUAL_NAMES),
        *(name for name in passed if not _OF_DATA.search(_plain(name))),
        *(name for name in general if _last_part(name) in _USUAL_NAMES),
        *(name for name in general if name in fixed),
        *(() if takes_all else passed),
    )
    return next(iter(candidates), default)


def _plain(name: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
    return re.sub(r"\W+", "_", words).strip("_")


def _last_part(name: str) -> str:
    return _plain(re.split(r"[./:]", name)[-1])
