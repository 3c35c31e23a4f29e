"""The steps at which training pauses: to save, to evaluate and to end."""

import dataclasses
import math

from estimator_kit.config.options import Options
from estimator_kit.contract.calling import InputFn
from estimator_kit.job import input_checks


@dataclasses.dataclass(frozen=True)
class Timetable:
    """Says when a run saves, evaluates and ends.

    It counts from step 0, so that a resumed run pauses where an undisturbed one does.
    """

    last: int
    save_every: int
    listed: frozenset[int]
    """The steps of `--save-at-steps`."""
    evaluate_every: float | None

    @classmethod
    def from_options(cls, options: Options, train_fn: InputFn, evaluates: bool) -> "Timetable":
        """Returns a run's timetable. `train_fn` tells how long an epoch is."""
        every: float | None = options.eval_every_steps
        if options.eval_every_epochs:
            every = max(1, input_checks.steps_in(options.eval_every_epochs, train_fn, options))
        # An evaluator in another process needs those checkpoints too.
        return cls(
            last=input_checks.last_step(train_fn, options),
            save_every=options.save_checkpoints_steps,
            listed=frozenset(options.save_at_steps or ()),
            evaluate_every=every if evaluates or options.mode == "train" else None,
        )

    def next_save(self, step: int) -> int:
        """Returns the first step after this one that gets a checkpoint."""
        later = (each for each in self.listed if each > step)
        return min(next_multiple(step, self.save_every), self.next_evaluation(step), *later)

    def next_evaluation(self, step: int) -> int:
        """Returns the next step to evaluate, which is at the latest the last one."""
        every = self.evaluate_every
        return min(next_multiple(step, every), self.last) if every else self.last


def next_multiple(step: int, every: float) -> int:
    """Returns the first step after this one at which a whole number of intervals has passed."""
    passed = math.floor(round(step / every, 9))
    return max(step + 1, input_checks.whole_steps((passed + 1) * every))
