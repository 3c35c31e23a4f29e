"""Judges the measured steps of training: each loss, and each update relative to its own size."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from estimator_kit.comparison.judging import values
from estimator_kit.comparison.judging.values import BLIND, MARGIN, Distance
from estimator_kit.comparison.outcome import Call
from estimator_kit.comparison.verdicts import DIFFERS, EQUAL, Check, not_compared
from estimator_kit.compat.compare import distances
from estimator_kit.contract.wording import counted


class Step(NamedTuple):
    """Both sides' losses in one training step, and how far their updates differ."""

    call: int
    step: int
    """The global step after it."""
    old_loss: float
    new_loss: float
    loss: Distance
    updates: dict[str, Distance]


class Divergence(NamedTuple):
    """The first place in training at which the sides differ by more than rounding."""

    step: int
    variable: str
    """A variable's name, or "loss"."""
    difference: float


class Training:
    """The steps of one call of `train`, but for late ones that the script would never reach."""

    def __init__(self, old: Call, new: Call, tolerance: float, last_step: float) -> None:
        self._old, self._new, self._tolerance = old, new, tolerance
        self._trainable = set(old.facts["trainable"])
        both = zip(old.facts["steps"], new.facts["steps"], strict=False)
        pairs = {
            number: (there, here)
            for number, (there, here) in enumerate(both, 1)
            if number <= old.facts["early_steps"] or there["global_step"] < last_step
        }
        self._lengths = {number: old.arrays(f"lengths-{number}") for number in pairs}
        loss_noise = max((there["noise"] for there, _ in pairs.values()), default=0)
        self.steps = [
            Step(
                call=old.facts["number"],
                step=there["global_step"] + 1,
                old_loss=there["loss"],
                new_loss=here["loss"],
                loss=Distance(
                    distances.difference(there["loss"], here["loss"]),
                    tolerance + MARGIN * loss_noise,
                ),
                updates=self._updates(number),
            )
            for number, (there, here) in pairs.items()
        ]

    def checks(self) -> Iterator[Check]:
        """Yields the verdicts on the loss and on the updates."""
        if not self.steps:
            return
        losses = {f"step {each.step:,}": each.loss for each in self.steps}
        check = values.judged("Loss", losses, counted(len(self.steps), "step"))
        if check.verdict == EQUAL and not math.isfinite(self.steps[0].old_loss):
            check = not_compared("Loss", "noise", "It is not finite on either side")
        yield check
        yield self._judge_updates()

    def first_divergence(self) -> Divergence | None:
        """Returns where the sides first differ. It names a variable rather than its slots."""
        for step in self.steps:
            apart = {name: x.found for name, x in step.updates.items() if x.is_too_far}
            apart = {name: x for name, x in apart.items() if name in self._trainable} or apart
            if apart:
                name = max(apart, key=apart.__getitem__)
                return Divergence(step.step, name, apart[name])
            if step.loss.is_too_far:
                return Divergence(step.step, "loss", step.loss.found)
        return None

    def _updates(self, number: int) -> dict[str, Distance]:
        old, new = (each.arrays(f"updates-{number}") for each in (self._old, self._new))
        found = {}
        for name, sketch in old.items():
            if name in new and new[name].shape == sketch.shape:
                size = max(self._lengths[number][name][0], distances.length(new[name]))
                if np.isfinite(sketch).all() and np.isfinite(new[name]).all():
                    apart = distances.length(sketch - new[name])
                    allowed = self._allowed(number, name)
                    found[name] = Distance(apart / size, allowed / size) if size else Distance(0, 1)
                else:
                    is_alike = np.isfinite(sketch).all() == np.isfinite(new[name]).all()
                    found[name] = Distance(0 if is_alike else math.inf, 1)
        return found

    def _allowed(self, number: int, name: str) -> float:
        """Returns the length by which a variable's update may differ in one step.

        One step's noise may be small by luck, so the variable's noisiest step counts too.
        """
        size, noise, resolution = self._lengths[number][name]
        every = [
            x[name] for x in self._lengths.values() if name in x and np.isfinite(x[name]).all()
        ]
        largest, its_noise, _ = max(every, key=lambda lengths: lengths[0], default=(0, 0, 0))
        if MARGIN * its_noise >= largest:
            # Only rounding moves it, like a bias before a batch norm, and each release rounds anew.
            return float(MARGIN**2 * max((own for _, own, _ in every), default=0))
        share = max((own - least) / whole for whole, own, least in every if whole)
        return float(self._tolerance * largest + MARGIN * max(noise, share * size) + 2 * resolution)

    def _judge_updates(self) -> Check:
        variables = counted(len(self.steps[0].updates), "variable")
        compared = f"{variables} in {counted(len(self.steps), 'step')}"
        every = [(step.step, *item) for step in self.steps for item in step.updates.items()]
        if too_far := [(x.found, name, step) for step, name, x in every if x.is_too_far]:
            largest, name, step = max(too_far)
            count = len({name for _, name, _ in too_far})
            detail = f"{count:,} of {compared}, most in {name} at step {step:,}"
            return Check("Updates", DIFFERS, detail, largest)
        seen = [(name, x.found) for _, name, x in every if x.allowed < BLIND]
        lengths = (item for step in self._lengths.values() for item in step.items())
        moving = {name for name, (size, _, _) in lengths if size and name in self._trainable}
        unseen = moving - {name for name, _ in seen}
        if self._trainable and not moving:
            return not_compared("Updates", "noise", "No trainable variable moves on either side")
        if 2 * len(unseen) > len(moving):
            why = f"Rounding alone moves {len(unseen):,} of {len(moving):,} trained variables"
            return not_compared("Updates", "noise", f"{why} too far to tell")
        if unseen:
            compared += f"; only rounding moves {len(unseen):,} of them"
        return Check("Updates", EQUAL, compared, max((found for _, found in seen), default=0.0))
