"""A run's evaluations, from which its best checkpoint and its early stop follow."""

import math
import os
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from estimator_kit.config.options.run import BestOptions
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.metrics import direction_of, usual_direction
from estimator_kit.filesystem import state_files
from estimator_kit.storage import checkpoints
from estimator_kit.training.evaluation.comparability import EvaluationData

FILE = "evaluations.json"

_FORMAT = 1


class _Stored(NamedTuple):
    """What the file holds."""

    metrics: dict[int, dict[str, Any]]
    best: dict[str, dict[str, Any]]
    """By metric, the best `global_step` and the `direction`."""
    evaluating: int | None
    """The step that an evaluator is working on."""
    data: EvaluationData
    earlier: list[dict[str, Any]]
    """One entry for each change of the evaluation data, with the scores before it."""
    earlier_bests: list[tuple[str, int, Any]]
    """The metric, step and direction of each best in `earlier`."""
    data_changed_at: int


def _read(path: str) -> _Stored:
    """Reads the file. A missing one counts as empty, and a damaged one is a UsageError."""
    fields = state_files.read(path, _FORMAT)
    if fields is None:
        fields = {"evaluations": [], "best": {}, "evaluating": None, "data": None}
    try:
        earlier = list(fields.get("earlier", []))
        return _Stored(
            metrics={int(x["global_step"]): dict(x["metrics"]) for x in fields["evaluations"]},
            best={
                metric: {"global_step": int(x["global_step"]), "direction": x["direction"]}
                for metric, x in dict(fields["best"]).items()
            },
            evaluating=fields["evaluating"],
            data=EvaluationData(
                fields["data"], fields.get("data_digest"), fields.get("label_digest")
            ),
            earlier=earlier,
            earlier_bests=[
                (metric, int(x["global_step"]), x["direction"])
                for entry in earlier
                for metric, x in entry["best"].items()
            ],
            data_changed_at=int(earlier[-1]["until_step"]) if earlier else -1,
        )
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise state_files.damaged(path, repr(error)) from None


class History:
    """Holds the scores on one evaluation data set, and keeps those on earlier data apart.

    One process writes it, and a trainer in another may read it at any time.
    """

    def __init__(self, model_dir: str, options: BestOptions, until: int | None) -> None:
        """Leaves out steps after `until`, which a fall back has undone, or all if that is None."""
        self._options = options
        self._folder = model_dir
        self._path = os.path.join(model_dir, FILE)
        stored = _read(self._path)
        last_kept = -1 if until is None else until

        self.metric = options.best_metric or "loss"
        self.metrics = {step: x for step, x in sorted(stored.metrics.items()) if step <= last_kept}
        """Each evaluated step's metrics, in the order of the steps."""
        self.has_undone_steps = len(self.metrics) < len(stored.metrics)
        self.best = stored.best
        self.data = stored.data
        self._evaluating = stored.evaluating
        self._earlier = stored.earlier
        self._earlier_bests = stored.earlier_bests

        self.data_changed_at = min(stored.data_changed_at, last_kept)
        """The last step that was scored on earlier data, or -1."""
        if self.data_changed_at < stored.data_changed_at:
            self._earlier[-1]["until_step"] = self.data_changed_at

        directions = {metric: direction for metric, _, direction in self._earlier_bests}
        directions |= {metric: x["direction"] for metric, x in self.best.items()}
        remembered = directions.get(self.metric)
        self.direction = options.best_direction or remembered or usual_direction(self.metric)

    def check_metric(self, names: Iterable[str]) -> None:
        """Raises UsageError unless the watched metric is among `names` and has a direction."""
        names = sorted(names)
        if self.metric not in names:
            is_auc = self.metric == "auc" and "accuracy" in names
            raise UsageError(
                f"--best-metric: there is no metric {self.metric!r} that is one number. "
                f"Use one of {', '.join(names)}."
                + (" For auc, the labels must be two names, or 0 and 1." if is_auc else "")
            )
        direction_of(self.metric, self.direction, "--best-direction")

    def record(self, step: int, metrics: Mapping[str, Any], data: EvaluationData) -> None:
        """Adds an evaluation, and writes the file.

        A step's first score stands, so that running a command again changes nothing.
        """
        self.metrics.setdefault(step, dict(metrics))
        if ranking := self.ranking():
            self.best[self.metric] = {"global_step": ranking[0], "direction": self.direction}
        self._evaluating, self.data = None, data
        self.save()

    def start_again(self, data: EvaluationData) -> None:
        """Takes the scores so far out of the comparison, as `data` is other data. Saves nothing."""
        self.data_changed_at = max(self.metrics)
        self._earlier.append({"until_step": self.data_changed_at, **self._fields()})
        for metric, best in self.best.items():
            self._earlier_bests.append((metric, best["global_step"], best["direction"]))
        self.data, self.best, self.metrics = data, {}, {}

    def hold(self, step: int) -> None:
        """Keeps a trainer from deleting a checkpoint that may turn out to be the best."""
        self._evaluating = step
        self.save()

    def save(self) -> None:
        """Writes the file."""
        fields = {"evaluating": self._evaluating, **self._fields(), "earlier": self._earlier}
        state_files.write(self._path, _FORMAT, fields)

    def _fields(self) -> dict[str, Any]:
        return {
            "data": self.data.name,
            "data_digest": self.data.digest,
            "label_digest": self.data.label_digest,
            "best": self.best,
            "evaluations": [{"global_step": k, "metrics": x} for k, x in self.metrics.items()],
        }

    def ranking(self) -> list[int]:
        """Returns the evaluated steps that have a checkpoint: the best and earliest first."""
        if not self._options.best_metric or not self.direction:
            return []
        present = checkpoints.on_disk(self._folder)
        costs = {step: self._cost(step) for step in self.metrics if step in present}
        return sorted((step for step in costs if costs[step] < math.inf), key=costs.__getitem__)

    def is_settled(self, last: int) -> bool:
        """Whether a best can be named: the last step is scored, or an early stop came first."""
        return last in self.metrics or bool(self.reason_to_stop())

    def protected(self) -> set[int]:
        """Returns the steps whose checkpoints must stay.

        Those are the one being evaluated, and the best by any metric and on any data, as a command
        may have named the wrong ones.
        """
        held = [] if self._evaluating is None else [self._evaluating]
        bests = [each["global_step"] for each in self.best.values()]
        earlier_bests = [step for _, step, _ in self._earlier_bests]
        return {*bests, *earlier_bests, *self.ranking()[:1], *held}

    def reason_to_stop(self) -> str | None:
        """Says why training should stop early, or returns None if it should go on."""
        patience = self._options.early_stopping_patience
        delta = self._options.early_stopping_min_delta
        to_beat, waited = math.inf, 0
        for step in self.metrics:
            cost = self._cost(step)
            if cost < to_beat - (delta or 0):
                to_beat, waited = cost, 0
            elif step > self.data_changed_at:  # Earlier steps were only scored again.
                waited += 1
        if not patience or not self.direction or waited < patience:
            return None
        gain = f" by more than {delta:g}" if delta else ""
        count = "1 evaluation" if waited == 1 else f"{waited} evaluations"
        return f"{self.metric} has not improved{gain} for {count}"

    def _cost(self, step: int) -> float:
        """Returns a step's score, signed so that lower is better. Infinity stands for none."""
        value = self.metrics[step].get(self.metric)
        if not self.direction or not isinstance(value, int | float) or not math.isfinite(value):
            return math.inf
        return value if self.direction == "min" else -value
