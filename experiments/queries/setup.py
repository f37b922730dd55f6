"""Each experiment's command, code and resources as text, for comparing them.

Two texts are equal only if the things that they describe are known to be equal.
"""

from collections.abc import Sequence
from typing import Any

from experiments.files import frozen_code
from experiments.models import Experiment, variables
from experiments.spec.units import write_duration


def describe(experiments: Sequence[Experiment]) -> dict[int, dict[str, Any]]:
    """By experiment. It holds only what every member may see."""
    rows = {it.pk: _settings(it) for it in experiments}
    if len(experiments) > 1 and not _have_same_code(experiments):
        for it in experiments:
            checkout = frozen_code.checkout(it)
            commit = checkout.commit if checkout else it.commit
            rows[it.pk] = {"Code": _code(it), "Commit": commit} | rows[it.pk]
    for name in sorted({name for it in experiments for name in it.spec.env}):
        for pk, text in _variable(experiments, name).items():
            rows[pk][f"Variable {name}"] = text
    return {
        pk: {name: value for name, value in row.items() if value not in (None, "")}
        for pk, row in rows.items()
    }


def _settings(experiment: Experiment) -> dict[str, Any]:
    spec, site, size = experiment.spec, experiment.site, experiment.site["run"]
    ranking = spec.objective
    ranked_by = f"{experiment.ranked_by} (pick: {ranking.pick}, across: {ranking.across})"
    if not experiment.is_submitted:
        unknown = f"not known for experiment {experiment.pk}, which was {experiment.origin}"
        cluster = experiment.account.cluster.name
        return {
            "Command": unknown,
            "Cluster": cluster,
            "Queue": size["queue"],
            "Ranked by": ranked_by,
        }
    return {
        "Command": spec.command,
        "Script": spec.script and spec.script.text,
        "Script's arguments": spec.script_args,
        "CANDLE model": _candle_model(experiment),
        "CANDLE model name": spec.candle and spec.candle.model_name,
        "CANDLE framework": spec.candle and spec.candle.framework,
        "CANDLE timeout": spec.candle and spec.candle.timeout,
        "Cluster": experiment.account.cluster.name,
        "Queue": size["queue"],
        "Nodes": size["nodes"],
        "Ranks per node": size["ranks_per_node"],
        "CPUs per rank": size["cpus_per_rank"],
        "GPUs per node": size["gpus_per_node"],
        "Runs per node": site["runs_per_node"],
        "Memory": size["memory_mb"] and f"{size['memory_mb']} MB",
        "Walltime": size["walltime"] and write_duration(size["walltime"]),
        "Hosts": " ".join(size["hosts"]),
        "Directives": "\n".join([*site["directives"], *size["directives"]]),
        "Environment": spec.environment,
        "Environment's setup": site["setup"],
        "Container": site["container"],
        "Modules": " ".join([*site["modules"], *spec.modules]),
        "Setup": spec.setup,
        "Launcher": " ".join([spec.launcher, *site["launcher_args"], *spec.launcher_args]),
        "Ranked by": ranked_by,
    }


def _candle_model(experiment: Experiment) -> str | None:
    if (candle := experiment.spec.candle) is None:
        return None
    model = f"{candle.dir}/{candle.script}"
    is_frozen = experiment.spec.code and not candle.dir.startswith(("/", "~"))
    return model if is_frozen else f"{model} (not frozen; as it was for experiment {experiment.pk})"


def _content(experiment: Experiment) -> str:
    """Empty where it is not known."""
    if experiment.spec.code is None:
        return "none"
    return frozen_code.code_hash(experiment)


def _have_same_code(experiments: Sequence[Experiment]) -> bool:
    contents = {_content(it) for it in experiments}
    if "" not in contents:
        return len(contents) == 1
    commits = {it.commit for it in experiments}
    return len(contents) <= 2 and len(commits) == 1 and "" not in commits


def _code(experiment: Experiment) -> str | None:
    code, upload = experiment.spec.code, experiment.upload
    if code is None:
        return None
    if upload:
        source = f"upload of {upload.files} files, {upload.size:,} bytes"
    else:
        source = f"{code.git} at {code.ref}" if code.ref else code.git or code.path or "upload"
    if content := _content(experiment):
        return f"{source} (content {content[:12]})"
    return f"{source} (content unknown for experiment {experiment.pk})"


def _variable(experiments: Sequence[Experiment], name: str) -> dict[int, str]:
    """Equal values get the same number.

    Each submitter's are numbered separately. Otherwise anyone could test a guess at a teammate's
    secret, by submitting it and comparing.
    """
    values = {it: it.spec.env[name] for it in experiments if name in it.spec.env}
    users = {it.account.user_id for it in values}
    numbers: dict[int, list[str]] = {user: [] for user in users}
    texts = {}
    for experiment, value in values.items():
        seen = numbers[experiment.account.user_id]
        seen += [value] * (value not in seen)
        text = f"hidden value {seen.index(value) + 1}"
        if value == variables.UNREADABLE:
            text = f"cannot be decrypted for experiment {experiment.pk}"
        elif len(users) > 1:
            text += f" of {experiment.account.user} (not compared with other users')"
        texts[experiment.pk] = text
    return texts
