"""Holds two sides' measurements against each other."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from estimator_kit.comparison.sides import Side
from estimator_kit.compat.compare import rounding
from estimator_kit.contract.wording import listing

EQUAL, DIFFERS, NOT_COMPARED = "equal", "differs", "not compared"
_INPUTS = {"train": "Training input", "eval": "Evaluation input", "infer": "Prediction input"}


class Check(NamedTuple):
    subject: str
    verdict: str
    detail: str
    largest: float | None = None


class Step(NamedTuple):
    step: int
    old_loss: float
    new_loss: float
    loss_difference: float
    weights: dict[str, float]
    """Each variable's largest difference."""


def difference(old: Any, new: Any) -> float:
    """Returns the largest one, relative where a value is above 1. Infinity if it has no size."""
    old, new = np.asarray(old), np.asarray(new)
    if old.shape != new.shape or (old.dtype == object) != (new.dtype == object):
        return math.inf
    if np.array_equal(old, new):
        return 0.0
    if old.dtype == object:
        return math.inf
    if old.dtype.kind in "biu" and new.dtype.kind in "biu":  # Ids are the same or not.
        return max(1.0, float(np.abs(old.astype(float) - new).max()))
    old, new = (
        np.atleast_1d(x.astype(np.result_type(x, np.float32), copy=False)) for x in (old, new)
    )
    with np.errstate(invalid="ignore", over="ignore"):
        each = np.abs(old - new) / np.maximum(1, np.abs(old))
    each[(old == new) | (np.isnan(old) & np.isnan(new))] = 0
    return float(np.where(np.isnan(each), np.inf, each).max())


class Comparison:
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
    def first_divergence(self) -> tuple[int, str, float] | None:
        """Returns the step, the variable or "loss", and the difference."""
        for step in self.steps:
            apart = {name: x for name, x in step.weights.items() if x > self._tolerance}
            # An optimizer's slots part along with their variable.
            if own := {
                name: x for name, x in apart.items() if name.rpartition("/")[0] not in apart
            }:
                return step.step, *_largest(own)
            if step.loss_difference > self._tolerance:
                return step.step, "loss", step.loss_difference
        return None

    def _judged(self, subject: str, differences: Mapping[str, float], of: str) -> Check:
        name, size = _largest(differences)
        if size <= self._tolerance:
            return Check(subject, EQUAL, f"{of}, most in {name}" if size else of, size)
        count = sum(each > self._tolerance for each in differences.values())
        return Check(subject, DIFFERS, f"{count:,} of {of}, most in {name}", size)

    def _obstacle(self, subject: str, part: str) -> Check | None:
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
        if summed != new and difference(old[:1], summed[:1]) <= self._tolerance < difference(
            old[:1], new[:1]
        ):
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
        worst = {name: max(x.weights[name] for x in self.steps) for name in self.steps[0].weights}
        yield self._judged("Weights", worst, f"{len(worst):,} variables after each step")

    def _values(self, subject: str, part: str) -> Check:
        if obstacle := self._obstacle(subject, part):
            return obstacle
        old, new = (each.arrays(subject.lower()) for each in (self._old, self._new))
        if faults := "; ".join(
            _mismatches(
                *({k: [None, list(x.shape)] for k, x in each.items()} for each in (old, new))
            )
        ):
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
        if self.steps[1:] and not self._moves():
            yield "No weight changed after the first step, so equal training proves little."
        if noisy := sorted(set(new.get("noisy", ()))):
            yield (
                f"Values in {listing(noisy, 3)} have a gradient within rounding of zero, which "
                "Adam scales up to a whole step. The new side took those from the old side."
            )
        parting = self.first_divergence
        if parting and rounding.has_tiny_gradient(
            parting[1], self._old.arrays(f"step-{parting[0]}")
        ):
            yield (
                f"{parting[1]} has almost no gradient, as a bias before a batch norm has. Adam "
                "scales rounding errors there up to whole steps, so they may be the only cause."
            )
        if old["has_strategy"]:
            yield "Both sides ran without the script's distribution strategy."

    def _moves(self) -> bool:
        first, last = (self._old.arrays(f"step-{number}") for number in (1, len(self.steps)))
        return any(x.dtype.kind == "f" and difference(x, last[name]) for name, x in first.items())


def _largest(differences: Mapping[str, float]) -> tuple[str, float]:
    return max(differences.items(), key=lambda pair: pair[1], default=("", 0.0))


def _mismatches(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    """Takes each tensor's dtype and shape. One release may know sizes that the other does not."""
    for where, only in (("old", old.keys() - new.keys()), ("new", new.keys() - old.keys())):
        if only:
            yield f"only the {where} side has {listing(sorted(only), 3)}"
    unlike = [name for name in old if name in new and not _are_alike(old[name], new[name])]
    for name in unlike[:3]:
        there, here = (" ".join(map(str, filter(None, x[name]))) or "[]" for x in (old, new))
        yield f"{name!r} is {there} there, and {here} here"


def _are_alike(old: list[Any], new: list[Any]) -> bool:
    (old_type, old_shape), (new_type, new_shape) = old, new
    if old_shape is None or new_shape is None:
        return old_type == new_type
    sizes_agree = all(
        None in pair or len(set(pair)) == 1 for pair in zip(old_shape, new_shape, strict=False)
    )
    return old_type == new_type and len(old_shape) == len(new_shape) and sizes_agree
