"""The HParams tab: one row for a run, with its parameters, its objective and its last values.

Sources are named after hosts, so as columns they would differ from run to run. The plugin
therefore gets a provider of its own, in which a run is one TensorBoard run. Parameters are given
as the summaries that a script would write, since only then does the plugin sort and filter.
"""

import copy
import json
import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import regex
from tensorboard import errors
from tensorboard.data import provider
from tensorboard.plugins import base_plugin
from tensorboard.plugins.hparams import (
    api_pb2,
    hparams_plugin,
    list_session_groups,
    metadata,
    plugin_data_pb2,
)
from tensorboard.plugins.scalar import scalars_plugin

from experiments.models import Run, Series
from experiments.models.states import RunState
from experiments.queries.values import last_values
from portal.tensorboard.provider import ByRunAndTag, ScalarProvider, TaggedItems, describe, nest
from portal.tensorboard.selection import current

OBJECTIVE = "objective"
MAX_METRICS = 100
_PATTERN_SECONDS = 0.1
_STATUS: dict[str, int] = {
    RunState.RUNNING: api_pb2.STATUS_RUNNING,
    RunState.SUCCEEDED: api_pb2.STATUS_SUCCESS,
    RunState.STOPPED: api_pb2.STATUS_SUCCESS,
    RunState.FAILED: api_pb2.STATUS_FAILURE,
    RunState.LOST: api_pb2.STATUS_FAILURE,
}


class HParamsLoader(base_plugin.TBLoader):  # type: ignore[misc]
    def load(self, context: Any) -> Any:
        list_session_groups._create_regexp_filter = _timed_filter
        own = copy.copy(context)
        own.data_provider = _HParamsProvider()
        own.plugin_name_to_instance = {"scalars": scalars_plugin.ScalarsPlugin(own)}
        return hparams_plugin.HParamsPlugin(own)


class _HParamsProvider(ScalarProvider):
    def curves(self, tag: str = "") -> TaggedItems[Series]:
        """Each run's lowest rank. A tag in several directories gets a column for each."""
        selection = current()
        by_run_and_tag = defaultdict(list)
        for series in selection.series:
            by_run_and_tag[series.run_id, series.tag].append(series)
        chosen = [_of_first_rank(many) for many in by_run_and_tag.values()]
        ambiguous = {OBJECTIVE} | {many[0].tag for many in chosen if len(many) > 1}
        for series in (series for many in chosen for series in many):
            column = f"{series.origin}/{series.tag}" if series.tag in ambiguous else series.tag
            yield selection.labels[series.run_id], column, series

    def list_tensors(self, ctx: object = None, **_: object) -> ByRunAndTag:
        selection = current()
        params = _uniform_params(selection.runs)
        summaries = []
        for run in selection.runs:
            start = plugin_data_pb2.SessionStartInfo()
            for name, value in params[run.pk].items():
                setattr(start.hparams[name], _KINDS[type(value)][0], value)
            end = plugin_data_pb2.SessionEndInfo(status=_STATUS.get(run.state))
            label = selection.labels[run.pk]
            summaries += [
                (label, metadata.SESSION_START_INFO_TAG, _summary(session_start_info=start)),
                (label, metadata.SESSION_END_INFO_TAG, _summary(session_end_info=end)),
            ]
        tags = list(dict.fromkeys(tag for _name, tag, _series in self.curves()))
        ranked_by = dict.fromkeys(run.experiment.ranked_by for run in selection.runs)
        columns = api_pb2.Experiment(
            hparam_infos=_parameter_columns(params.values()),
            metric_infos=[
                {
                    "name": {"tag": OBJECTIVE},
                    "display_name": f"{OBJECTIVE} ({'; '.join(ranked_by)})",
                },
                *({"name": {"tag": tag}} for tag in tags[:MAX_METRICS]),
            ],
        )
        return nest([*summaries, ("", metadata.EXPERIMENT_TAG, _summary(experiment=columns))])

    def read_last_scalars(self, ctx: object = None, **options: Any) -> ByRunAndTag:
        last = super().read_last_scalars(ctx, **options)
        across_ranks = _values_across_ranks()
        for label, column, series in self.curves():
            value = across_ranks.get((series.run_id, series.name))
            if value is not None and (datum := last.get(label, {}).get(column)):
                last[label][column] = provider.ScalarDatum(datum.step, datum.wall_time, value)
        for run in current().runs:
            if run.objective is not None:
                datum = provider.ScalarDatum(0, 0, run.objective)
                last.setdefault(current().labels[run.pk], {})[OBJECTIVE] = datum
        # A NaN fails even the widest filter, which would take its run out of the table.
        return {
            name: {tag: datum for tag, datum in row.items() if math.isfinite(datum.value)}
            for name, row in last.items()
        }

    def read_scalars(self, ctx: object = None, **options: Any) -> ByRunAndTag:
        """A row's charts. The plugin asks for every column, and fails on one with no curve."""
        found, wanted = super().read_scalars(ctx, **options), options["run_tag_filter"]
        last = self.read_last_scalars(ctx, **options)
        for name in wanted.runs:
            for tag in wanted.tags:
                datum = last.get(name, {}).get(tag)
                found.setdefault(name, {}).setdefault(tag, [datum] if datum else [])
        return found


_KINDS = {
    bool: ("bool_value", api_pb2.DATA_TYPE_BOOL),
    float: ("number_value", api_pb2.DATA_TYPE_FLOAT64),
    str: ("string_value", api_pb2.DATA_TYPE_STRING),
}


def _values_across_ranks() -> dict[tuple[int, str], float]:
    """By run and metric, where several ranks log it: the value that the table of runs shows."""
    selection, ranks = current(), defaultdict(set)
    for series in selection.series:
        if series.rank is not None:
            ranks[series.run_id, series.name].add(series.rank)
    shared = {key for key, found in ranks.items() if len(found) > 1}
    run_ids, by_experiment = {pk for pk, _name in shared}, defaultdict(list)
    for run in selection.runs:
        if run.pk in run_ids:
            by_experiment[run.experiment].append(run.pk)
    return {
        (pk, name): value
        for experiment, ids in by_experiment.items()
        for pk, values in last_values(experiment, ids).items()
        for name, value in values.items()
        if (pk, name) in shared
    }


def _of_first_rank(many: list[Series]) -> list[Series]:
    first = min((series.rank for series in many if series.rank is not None), default=None)
    return [series for series in many if series.rank in (None, first)]


def _uniform_params(runs: Iterable[Run]) -> dict[int, dict[str, bool | float | str]]:
    """A column holds one type, so a parameter with lists or mixed values becomes text."""
    params = {run.pk: run.params for run in runs}
    kinds = defaultdict(set)
    for each in params.values():
        for name, value in each.items():
            is_number = type(value) in (int, float) and abs(value) < 1e308
            kinds[name].add(bool if isinstance(value, bool) else float if is_number else _text)
    convert: dict[str, Callable[[Any], Any]] = {
        name: found.pop() if len(found) == 1 else _text for name, found in kinds.items()
    }
    return {pk: {name: convert[name](it[name]) for name in it} for pk, it in params.items()}


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _parameter_columns(rows: Iterable[dict[str, Any]]) -> list[Any]:
    values = defaultdict(set)
    for row in rows:
        for name, value in row.items():
            values[name].add(value)
    columns = []
    for name, found in values.items():
        ordered = sorted(found)
        kind = type(ordered[0])
        column = api_pb2.HParamInfo(name=name, type=_KINDS[kind][1], differs=len(found) > 1)
        if kind is not float:
            column.domain_discrete.extend(ordered)
        columns.append(column)
    return columns


def _summary(**part: Any) -> Any:
    content = plugin_data_pb2.HParamsPluginData(version=metadata.PLUGIN_DATA_VERSION, **part)
    return provider.TensorTimeSeries(**describe(0, 0, content=content.SerializeToString()))


def _timed_filter(pattern: str) -> Callable[[object], bool]:
    """The plugin's own filter runs a user's pattern with no time limit."""

    def matches(value: object) -> bool:
        try:
            return bool(regex.search(pattern, str(value), timeout=_PATTERN_SECONDS))
        except (regex.error, TimeoutError) as error:
            raise errors.InvalidArgumentError(f"The filter cannot be used: {error}") from None

    return matches
