"""W&B's run files, `wandb/*run-*/run-*.wandb`, which it writes both online and offline."""

from collections.abc import Iterator, Mapping
from typing import Any

from experiments.readers import restarts
from experiments.readers.collector import Priority, clean_name, no_priority
from experiments.readers.points import MAX_TAGS, Key, Reading
from experiments.readers.trackers import wandb_log
from experiments.readers.trackers.columns import is_counter
from experiments.readers.trackers.curves import TrackerCurves
from experiments.readers.trackers.values import (
    MAX_DEPTH,
    add_setting,
    as_number,
    as_step,
    as_time,
    parse_json,
)

_OWN_STEP = "_step"  # the axis of a curve that has no other, or none that can be used
_SUMMARY = "_summary"  # the axis of a value that is only set in `run.summary`
# By axis and name. Transformers' Trainer ends with the mean over all steps, which is not a point.
_TRAINERS_MEAN_LOSS = ("train/global_step", "train_loss")


def read(
    data: bytes,
    state: Mapping[str, Any],
    *,
    now: float,
    final: bool,
    priority: Priority = no_priority,
) -> Reading:
    curves = TrackerCurves(state, priority)
    found = wandb_log.records(data, state, curves.warn, final=final)
    run = _RunHistory(state, curves, now)
    settings: dict[str, Any] = {}
    ending = {"exit_code": state["exit_code"]} if "exit_code" in state else {}
    for record in found.messages:
        if record.HasField("history"):
            run.add_history(record.history)
        elif record.HasField("summary"):
            run.add_summary(record.summary)
        elif record.HasField("metric"):
            run.define(record.metric)
        elif record.HasField("exit"):
            ending = {"exit_code": record.exit.code}
        elif record.telemetry.feature.set_step_log:
            run.has_explicit_steps = True
        else:
            for item in (*record.run.config.update, *record.config.update):
                if not (name := _name(item)).startswith("_wandb"):
                    add_setting(settings, name, parse_json(item.value_json))
    return curves.reading(found.consumed, found.state | run.state() | ending, settings)


def continued_state(earlier: Mapping[str, Any]) -> dict[str, Any]:
    """The first state of a file that resumes another, given that one's last state.

    Offline, W&B counts from 0 again in a resumed run. Such steps are made to run on.
    """
    return restarts.resumed_state(earlier) | {
        "axes": earlier.get("axes", {}),
        "next_step": earlier.get("next_step", 0),
        "epochs": earlier.get("epochs"),
    }


class _RunHistory:
    def __init__(self, state: Mapping[str, Any], curves: TrackerCurves, now: float) -> None:
        self._curves, self._now = curves, now
        self._axes: dict[str, str] = dict(state.get("axes", {}))  # by name, or by prefix and *
        self._axis_steps: dict[str, int | None] = dict(state.get("axis_steps", {}))
        self._next_step: int = state.get("next_step", 0)
        self._shift: int | None = state.get("shift")  # added to W&B's own steps
        self._time: float | None = state.get("time")
        self._epochs: list[float] | None = state.get("epochs")  # the first and the latest logged
        self._is_later_attempt: bool = state.get("is_later_attempt", False)
        self.has_explicit_steps: bool = state.get("has_explicit_steps", False)

    def state(self) -> dict[str, Any]:
        return {
            "axes": self._axes,
            "axis_steps": self._axis_steps,
            "next_step": self._next_step,
            "shift": self._shift,
            "time": self._time,
            "epochs": self._epochs,
            "is_later_attempt": self._is_later_attempt,
            "has_explicit_steps": self.has_explicit_steps,
        }

    def define(self, metric: Any) -> None:
        if metric.step_metric and len(self._axes) < MAX_TAGS:
            self._axes[_text(metric.name or metric.glob_name)] = _text(metric.step_metric)

    def add_history(self, history: Any) -> None:
        row = _numbers(history.item)
        own = as_step(history.step.num if history.HasField("step") else row.get(_OWN_STEP))
        if own is not None and self._shift is None:
            is_true = own or self.has_explicit_steps or self._starts_over(row.get("epoch"))
            self._shift = 0 if is_true else self._next_step
        if (epoch := as_step(row.get("epoch"))) is not None:
            self._epochs = [self._epochs[0] if self._epochs else epoch, epoch]
        own = self._next_step if own is None else own + (self._shift or 0)
        self._next_step, self._time = own + 1, as_time(row.get("_timestamp"), self._now)
        axes = set(self._axes.values())
        self._axis_steps |= {axis: as_step(row[axis]) for axis in axes if axis in row}
        for tag, value in row.items():
            if not (tag.startswith("_") or tag in axes or is_counter(tag)):
                self._add(Key(tag), own, self._time, value)

    def _starts_over(self, epoch: float | None) -> bool:
        if not (self._is_later_attempt and self._epochs) or epoch is None:
            return False
        return epoch <= self._epochs[0] < self._epochs[1]

    def add_summary(self, summary: Any) -> None:
        """What a script sets has a `key`. What W&B derives from the history has a `nested_key`."""
        for tag, value in _numbers([item for item in summary.update if item.key]).items():
            if tag.startswith("_") or (self._axis_of(tag), tag) == _TRAINERS_MEAN_LOSS:
                continue
            if self._curves.axis(Key(tag)) in (None, _SUMMARY):
                step = self._axis_steps.get(self._axis_of(tag))
                step = max(self._next_step - 1, 0) if step is None else step
                self._curves.add(Key(tag), step, self._time or self._now, value, _SUMMARY)

    def _add(self, key: Key, own: int, time: float, value: float) -> None:
        """A curve changes its axis only where its steps would not fall back."""
        axis, last = self._axis_of(key.tag), self._curves.last_step(key) or 0
        step = self._axis_steps.get(axis)
        used = self._curves.axis(key)
        if step is not None and (used in (None, axis) or not last):
            self._curves.add_running(key, step, time, value, axis)
            return
        if step is None and axis in self._axis_steps:
            self._curves.warn(
                "axis", f"{axis} is not a whole number, so {key.tag} is drawn by W&B's own step."
            )
        self._curves.add(key, max(own, last), time, value, _OWN_STEP)

    def _axis_of(self, tag: str) -> str:
        if tag in self._axes:
            return self._axes[tag]
        globs = [it for it in self._axes if it.endswith("*") and tag.startswith(it[:-1])]
        return self._axes[max(globs, key=len)] if globs else ""


def _numbers(items: Any) -> dict[str, float]:
    """By name, with nested keys joined by dots as W&B shows them. Media are left out."""
    numbers: dict[str, float] = {}
    media = []
    for item in items:
        name = _name(item)
        if name.endswith("._type"):
            media.append(name.removesuffix("_type"))
        numbers.update(_leaves(name, _value(item), MAX_DEPTH))
    return {name: value for name, value in numbers.items() if not name.startswith(tuple(media))}


def _leaves(name: str, value: object, depth: int) -> Iterator[tuple[str, float]]:
    """Earlier versions of W&B record a nested dictionary as one item."""
    if isinstance(value, dict) and depth and "_type" not in value:
        for inner, item in value.items():
            yield from _leaves(clean_name(f"{name}.{inner}"), item, depth - 1)
    elif (number := as_number(value)) is not None:
        yield name, number


def _value(item: Any) -> object:
    if item.value_json:
        return parse_json(item.value_json)
    typed = (value for field, value in item.ListFields() if field.name in ("number", "integer"))
    return next(typed, None)


def _name(item: Any) -> str:
    return _text(item.key or b".".join(item.nested_key))


def _text(name: bytes) -> str:
    return clean_name(name.decode(errors="replace"))
