"""Chooses the late steps of a run at which to measure, so that a schedule is seen."""

from __future__ import annotations

from typing import Any, Callable, Iterable, Iterator

import numpy as np
import tensorflow.compat.v1 as tf

from .. import graph_walks

_COMPARISONS = ("Greater", "GreaterEqual", "Less", "LessEqual", "Maximum", "Minimum")
_STAIRS = ("Ceil", "Floor", "FloorDiv")
_PERIODS = ("Equal", "FloorMod", "NotEqual")
_SHARES = (0.25, 0.5, 0.75, 1)
_WITHOUT_AN_END = (100, 1_000, 10_000, 100_000)
_LADDER = [4**power for power in range(13)]
_MOST_TURNS = 16
_MOST_SUGGESTIONS = 6
_MOST_PAST_THE_END = 8


def late_steps(first: int, end: int | None, turns: Iterable[int], hints: set[int]) -> list[int]:
    """Returns global steps from `first` on: across the run, and around each turn and hint.

    A few lie past the call's end, as a later call in the script's loop may get there.
    """
    if end is None:
        across = {first + distance for distance in _WITHOUT_AN_END}
    else:
        across = {first + int((end - 1 - first) * share) for share in _SHARES if first < end}
    likely = sorted(x for x in hints if first < x and (end is None or x <= end))
    suggested = [*turns, *likely[:_MOST_SUGGESTIONS]]
    around = {step for turn in suggested for step in (turn - 1, turn) if step >= first}
    steps = sorted(across | around)
    within = [step for step in steps if end is None or step < end]
    return steps[: len(within) + _MOST_PAST_THE_END]


class Schedule:
    """The ops of a graph whose results depend on the step counters and on nothing else."""

    def __init__(self, graph: Any, counters: Iterable[Any]) -> None:
        of_the_step = {variable.op for variable in counters}
        known = set(of_the_step)  # These need no data but the counters.
        harmless = set(of_the_step)  # Running these runs nothing else.
        for op in graph.get_operations():
            inputs = {tensor.op for tensor in op.inputs}
            is_pure = op.type == "ReadVariableOp" or not op.op_def.is_stateful
            if is_pure and inputs <= known and (inputs or op.type in ("Const", "NoOp")):
                known.add(op)
                if inputs & of_the_step:
                    of_the_step.add(op)
                if harmless.issuperset(graph_walks.sources(op)) and graph_walks.always_runs(op):
                    harmless.add(op)
        ops = sorted(of_the_step, key=lambda op: op.name)
        switches = [op for op in ops if op.type in (*_COMPARISONS, *_STAIRS)]
        self._switches = [op for op in switches if op in harmless]
        self._others = [op for op in switches if op not in harmless]
        self._others += [op for op in ops if op.type in _PERIODS]

    def constants(self) -> set[int]:
        """Returns the steps that are named by those ops that `turns` cannot try out."""
        values = (tf.get_static_value(tensor) for op in self._others for tensor in op.inputs)
        numbers = [x for value in values if value is not None for x in np.ravel(value).tolist()]
        whole = [int(x) for x in numbers if isinstance(x, (int, float)) and float(x).is_integer()]
        return {step for number in whole for step in (number, number + 1)}

    def turns(self, first: int, run_at: Callable[[int, Any], Any]) -> list[int]:
        """Returns the steps at which a comparison first goes another way, or a staircase drops.

        `run_at` fetches tensors with the counters set to a step.
        """
        if not self._switches:
            return []
        fetches = [list(op.outputs if op.type in _STAIRS else op.inputs) for op in self._switches]
        at_first = run_at(first, fetches)

        def state(step: int) -> list[Any]:
            found = []
            for op, values, start in zip(self._switches, run_at(step, fetches), at_first):
                if op.type in _STAIRS:
                    found.append(values[0] == start[0])
                elif op.type in ("Greater", "LessEqual"):
                    found.append(values[0] > values[1])
                else:
                    found.append(values[0] < values[1])
            return [np.asarray(each).tolist() for each in found]

        steps = [first, *(first + distance for distance in _LADDER)]
        spans = zip(steps, steps[1:])
        found = (turn for low, high in spans for turn in _changes(state, low, high))
        return [turn for turn, _ in zip(found, range(_MOST_TURNS))]


def _changes(state: Callable[[int], Any], low: int, high: int) -> Iterator[int]:
    """Yields steps in (low, high] whose state is not that of the step before, by bisection."""
    if state(low) == state(high):
        return
    if high == low + 1:
        yield high
        return
    middle = (low + high) // 2
    yield from _changes(state, low, middle)
    yield from _changes(state, middle, high)
