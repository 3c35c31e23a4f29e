"""Compares the measurements of the old side with those of the new side."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from estimator_kit.comparison.outcome import DtypeAndShape
from estimator_kit.comparison.sides import Side
from estimator_kit.compat.compare import rounding
from estimator_kit.contract.wording import listing

EQUAL, DIFFERS, NOT_COMPARED = "equal", "differs", "not compared"
_INPUTS = {"train": "Training input", "eval": "Evaluation input", "infer": "Prediction input"}


class Check(NamedTuple):
    """The verdict on one subject, such as the loss: a row of the report's table."""

    subject: str
    verdict: str
    detail: str
    largest: float | None = None


class Step(NamedTuple):
    """Both sides' losses in one training step, and how far their weights differ after it."""

    step: int
    old_loss: float
    new_loss: float
    loss_difference: float
    weights: dict[str, float]
    """Each variable's largest difference."""


class Divergence(NamedTuple):
    """The first place in training at which the sides differ by more than the tolerance."""

    step: int
    variable: str
    """A variable's name, or "loss"."""
    difference: float


def difference(old: Any, new: Any) -> float:
    """Returns the largest of |old - new| / max(1, |old|) over two arrays' elements.

    Integers that differ give 1 or more. Unequal shapes or text, or a lone NaN, give infinity.
    """
    old, new = np.asarray(old), np.asarray(new)
    if old.shape != new.shape or (old.dtype == object) != (new.dtype == object):
        return math.inf
    if np.array_equal(old, new):
        return 0.0
    if old.dtype == object:
        return math.inf
    if old.dtype.kind in "biu" and new.dtype.kind in "biu":  # Ids are the same or not.
        return max(1.0, float(np.abs(old.astype(float) - new).max()))
    old, new = _as_floats(old), _as_floats(new)
    with np.errstate(invalid="ignore", over="ignore"):
        each = np.abs(old - new) / np.maximum(1, np.abs(old))
    each[(old == new) | (np.isnan(old) & np.isnan(new))] = 0
    return float(np.where(np.isnan(each), np.inf, each).max())


def _as_floats(array: Any) -> Any:
    """Returns an array of at least one dimension and at least float32's precision."""
    return np.atleast_1d(array.astype(np.result_type(array, np.float32), copy=False))


class Comparison:
    """The checks, training steps and notes that come from two sides. The constructor compares."""

    def __init__(self, old: Side, new: Side, tolerance: float) -> None:
        self._old, self._new, self._tolerance = old, new, tolerance
        self.notes: list[str] = []
        self.steps: list[Step] = []
        if not new.outcome:
            self.checks = [
                Check("Script", DIFFERS, f"It called no Estimator here. {new.last_output}")
            ]
        elif old.outcome["call"] != new.outcome["call"]:
            calls = f"It calls {old.outcome['call']} there, and {new.outcome['call']} here."
            self.checks = [Check("Script", DIFFERS, calls)]
        else:
            self.checks = [*self._variables(), *self._inputs(), *self._training()]
            self.checks += [self._values("Metrics", "eval"), self._values("Predictions", "infer")]
            self.notes += self._further_notes()

    @property
    def first_divergence(self) -> Divergence | None:
        """Where training first differs, if it does. A variable is named rather than the loss."""
        for step in self.steps:
            apart = {name: x for name, x in step.weights.items() if x > self._tolerance}
            # An optimizer's slots differ along with their variable, so they are left out.
            variables = {
                name: x for name, x in apart.items() if name.rpartition("/")[0] not in apart
            }
            if variables:
                return Divergence(step.step, *_largest(variables))
            if step.loss_difference > self._tolerance:
                return Divergence(step.step, "loss", step.loss_difference)
        return None

    @property
    def weight_differences(self) -> dict[str, float]:
        """Each variable's largest difference over all steps, of which there must be one."""
        names = self.steps[0].weights
        return {name: max(step.weights[name] for step in self.steps) for name in names}

    def _judged(self, subject: str, differences: Mapping[str, float], compared: str) -> Check:
        """Holds the differences to the tolerance. `compared` is a phrase such as "5 steps"."""
        name, size = _largest(differences)
        if size <= self._tolerance:
            return Check(subject, EQUAL, f"{compared}, most in {name}" if size else compared, size)
        count = sum(each > self._tolerance for each in differences.values())
        return Check(subject, DIFFERS, f"{count:,} of {compared}, most in {name}", size)

    def _obstacle(self, subject: str, part: str) -> Check | None:
        """Returns the verdict for a part that a side did not complete, or None if both did."""
        if error := self._old.error(part):
            return Check(subject, NOT_COMPARED, f"It fails on the old side. {error}")
        if part not in self._old.outcome["done"]:
            return Check(subject, NOT_COMPARED, f"The first call is {self._old.outcome['call']}")
        if error := self._new.error(part):
            # The old side had a CPU, so this may never have worked on a TPU.
            is_unasked = part in ("eval", "infer") and part not in self._old.outcome["inputs"]
            if is_unasked and self._new.outcome["stack"]["tpu"]:
                why = "It fails on the TPU, but the first call does not need it."
                return Check(subject, NOT_COMPARED, f"{why} {error}")
            return Check(subject, DIFFERS, f"It fails on the new side. {error}")
        return None

    def _variables(self) -> Iterator[Check]:
        old, new = (each.outcome.get("variables") for each in (self._old, self._new))
        if old is not None and new is not None:
            faults = "; ".join(_mismatches(old, new))
            detail = faults or f"{len(old):,} names, dtypes and shapes"
            yield Check("Variables", DIFFERS if faults else EQUAL, detail)

    def _inputs(self) -> Iterator[Check]:
        for mode, subject in _INPUTS.items():
            if mode in self._old.outcome["inputs"] or self._old.error(f"{mode} input"):
                if obstacle := self._obstacle(subject, f"{mode} input"):
                    yield obstacle
                else:
                    yield from self._input(mode, subject)

    def _input(self, mode: str, subject: str) -> Iterator[Check]:
        old, new = (each.outcome["inputs"][mode] for each in (self._old, self._new))
        faults = list(_mismatches(old["tensors"], new["tensors"]))
        if old["count"] != new["count"]:
            faults.append(f"{old['count']} batches there, and {new['count']} here")
        detail = "; ".join(faults) or f"{len(old['tensors']):,} names, dtypes and shapes"
        yield Check(f"{subject}'s structure", DIFFERS if faults else EQUAL, detail)
        if chance := old["chance"] or new["chance"]:
            why = f"It is shuffled or random, by {chance}. Both sides got the old side's batches"
            yield Check(f"{subject}'s values", NOT_COMPARED, why)
        elif not faults:
            found = {
                f"{name} in batch {number + 1}": size
                for number in range(old["count"])
                for name, size in self._differences(f"{mode}-batch-{number}").items()
            }
            yield self._judged(f"{subject}'s values", found, f"{len(found):,} tensors")

    def _training(self) -> Iterator[Check]:
        if obstacle := self._obstacle("Training", "train"):
            yield obstacle
            return
        old, new = (each.outcome["losses"] for each in (self._old, self._new))
        summed = [each * self._new.outcome["replicas"] for each in new]
        mean_differs = difference(old[:1], new[:1]) > self._tolerance
        sum_agrees = difference(old[:1], summed[:1]) <= self._tolerance
        if mean_differs and sum_agrees:
            self.notes.append("The loss is a sum, so the cores' losses were added up.")
            new = summed
        for number, losses in enumerate(zip(old, new, strict=False), 1):
            weights = self._differences(f"step-{number}")
            self.steps.append(Step(number, *losses, difference(*losses), weights))
        if len(old) != len(new) or not old:
            yield Check("Training", DIFFERS, f"{len(old)} steps there, and {len(new)} here")
            return
        by_step = {f"step {each.step}": each.loss_difference for each in self.steps}
        yield self._judged("Loss", by_step, f"{len(old)} steps")
        worst = self.weight_differences
        yield self._judged("Weights", worst, f"{len(worst):,} variables after each step")

    def _values(self, subject: str, part: str) -> Check:
        """Compares the metrics or the predictions."""
        if obstacle := self._obstacle(subject, part):
            return obstacle
        old, new = (each.arrays(subject.lower()) for each in (self._old, self._new))
        faults = "; ".join(_mismatches(_shapes_alone(old), _shapes_alone(new)))
        if faults:
            return Check(subject, DIFFERS, faults)
        found = {name: difference(old[name], new[name]) for name in old}
        if "loss" in found and part == "eval":
            summed = new["loss"] * self._new.outcome["replicas"]
            found["loss"] = min(found["loss"], difference(old["loss"], summed))
        return self._judged(subject, found, f"{len(found):,} tensors")

    def _differences(self, name: str) -> dict[str, float]:
        old, new = self._old.arrays(name), self._new.arrays(name)
        return {key: difference(value, new[key]) for key, value in old.items() if key in new}

    def _further_notes(self) -> Iterator[str]:
        old, new = self._old.outcome, self._new.outcome
        for mode in old["draws"].keys() & set(new["done"]) & set(old["done"]):
            there, here = ([kind for kind, _ in x["draws"][mode]] for x in (old, new))
            if there != here:
                yield (
                    f"In the mode {mode}, the sides make other random ops, {len(there)} there and "
                    f"{len(here)} here, so their numbers need not match."
                )
        if not all(map(math.isfinite, old.get("losses", ()))):
            yield "The old side's loss is not finite, so equal values prove little."
        if len(self.steps) > 1 and not self._any_weight_changes():
            yield "No weight changed after the first step, so equal training proves little."
        if noisy := sorted(set(new.get("noisy", ()))):
            yield (
                f"Values in {listing(noisy, 3)} have a gradient within rounding of zero, which "
                "Adam scales up to a whole step. The new side took those from the old side."
            )
        if self.first_divergence:
            step, variable, _ = self.first_divergence
            if rounding.has_tiny_gradient(variable, self._old.arrays(f"step-{step}")):
                yield (
                    f"{variable} has almost no gradient, as a bias before a batch norm has. Adam "
                    "scales rounding errors there up to whole steps, so they may be the only cause."
                )
        if old["has_strategy"]:
            yield "Both sides ran without the script's distribution strategy."

    def _any_weight_changes(self) -> bool:
        first, last = (self._old.arrays(f"step-{number}") for number in (1, len(self.steps)))
        return any(x.dtype.kind == "f" and difference(x, last[name]) for name, x in first.items())


def _largest(differences: Mapping[str, float]) -> tuple[str, float]:
    return max(differences.items(), key=lambda pair: pair[1], default=("", 0.0))


def _shapes_alone(arrays: Mapping[str, Any]) -> dict[str, DtypeAndShape]:
    return {name: [None, list(array.shape)] for name, array in arrays.items()}


def _mismatches(
    old: Mapping[str, DtypeAndShape], new: Mapping[str, DtypeAndShape]
) -> Iterator[str]:
    """Describes the tensors that one side lacks, and up to three of another dtype or shape."""
    for where, only in (("old", old.keys() - new.keys()), ("new", new.keys() - old.keys())):
        if only:
            yield f"only the {where} side has {listing(sorted(only), 3)}"
    unlike = [name for name in old if name in new and not _are_alike(old[name], new[name])]
    for name in unlike[:3]:
        yield f"{name!r} is {_as_text(old[name])} there, and {_as_text(new[name])} here"


def _as_text(tensor: DtypeAndShape) -> str:
    return " ".join(str(part) for part in tensor if part) or "[]"


def _are_alike(old: DtypeAndShape, new: DtypeAndShape) -> bool:
    """Compares dtypes and the sizes that both know. One release may infer more than the other."""
    old_dtype, old_shape = old
    new_dtype, new_shape = new
    if old_dtype != new_dtype:
        return False
    if old_shape is None or new_shape is None:
        return True
    if len(old_shape) != len(new_shape):
        return False
    return all(a is None or b is None or a == b for a, b in zip(old_shape, new_shape, strict=True))
