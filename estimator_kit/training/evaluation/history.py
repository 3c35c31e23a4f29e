"""A run's evaluations, from which its best checkpoint and its early stop follow."""

import math
import os
from collections.abc import Iterable, Mapping
from typing import Any

from estimator_kit.config.options.run import BestOptions
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.metrics import direction_of, usual_direction
from estimator_kit.filesystem import state_files
from estimator_kit.storage import checkpoints
from estimator_kit.training.evaluation.comparability import EvaluationData

FILE = "evaluations.json"

_FORMAT = 1


class History:
    """Holds the scores on one evaluation data set, and keeps those on earlier data apart.

    One process writes it, and a trainer in another may read it at any time.
    """

    def __init__(self, model_dir: str, options: BestOptions, until: int | None) -> None:
        """Leaves out steps after `until`, which a fall back has undone, or all if that is None."""
        self._options, self._folder, self._path = options, model_dir, os.path.join(model_dir, FILE)
        self.metric = options.best_metric or "loss"
        stored = state_files.read(self._path, _FORMAT)
        if stored is None:
            stored = {"evaluations": [], "best": {}, "evaluating": None, "data": None}
        try:
            every = {int(x["global_step"]): dict(x["metrics"]) for x in stored["evaluations"]}
            self.best: dict[str, dict[str, Any]] = {
                metric: {"global_step": int(x["global_step"]), "direction": x["direction"]}
                for metric, x in dict(stored["best"]).items()
            }
            self._evaluating = stored["evaluating"]
            self.data = EvaluationData(stored["data"], stored.get("data_digest"))
            # One entry for each change of the evaluation data, with the scores before it.
            self._earlier = list(stored.get("earlier", []))
            self._earlier_bests = [
                (metric, int(x["global_step"]), x["direction"])
                for entry in self._earlier
                for metric, x in entry["best"].items()
            ]
            changed_at = int(self._earlier[-1]["until_step"]) if self._earlier else -1
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise state_files.damaged(self._path, repr(error)) from None
        self.data_changed_at = min(changed_at, -1 if until is None else until)
        """The last step that was scored on earlier data, or -1."""
        directions = {metric: direction for metric, _, direction in self._earlier_bests}
        directions |= {metric: x["direction"] for metric, x in self.best.items()}
        remembered: Any = directions.get(self.metric)
        self.direction = options.best_direction or remembered or usual_direction(self.metric)
        self.metrics = {x: every[x] for x in sorted(every) if until is not None and x <= until}
        self.has_undone_steps = len(self.metrics) < len(every)
        if self.data_changed_at < changed_at:
            self._earlier[-1]["until_step"] = self.data_changed_at

    def check_metric(self, names: Iterable[str]) -> None:
        if self.metric not in (names := sorted(names)):
            is_auc = self.metric == "auc" and "accuracy" in names
            raise UsageError(
                f"--best-metric: there is no metric {self.metric!r} that is one number. "
                f"Use one of {', '.join(names)}."
                + (" For auc, the labels must be two names, or 0 and 1." if is_auc else "")
            )
        direction_of(self.metric, self.direction, "--best-direction")

    def record(self, step: int, metrics: Mapping[str, Any], data: EvaluationData) -> None:
        """A step's first score stands, so that running a command again changes nothing."""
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
        """Returns the best steps by any metric and on any data, as a command may have slipped."""
        held = [] if self._evaluating is None else [self._evaluating]
        bests = [each["global_step"] for each in self.best.values()]
        earlier_bests = [step for _, step, _ in self._earlier_bests]
        return {*bests, *earlier_bests, *self.ranking()[:1], *held}

    def reason_to_stop(self) -> str | None:
        patience, delta = (
            self._options.early_stopping_patience,
            self._options.early_stopping_min_delta,
        )
        to_beat, waited = math.inf, 0
        for step in self.metrics:
            if (cost := self._cost(step)) < to_beat - (delta or 0):
                to_beat, waited = cost, 0
            elif step > self.data_changed_at:  # Earlier steps were only scored again.
                waited += 1
        if not patience or not self.direction or waited < patience:
            return None
        gain = f" by more than {delta:g}" if delta else ""
        count = "1 evaluation" if waited == 1 else f"{waited} evaluations"
        return f"{self.metric} has not improved{gain} for {count}"

    def _cost(self, step: int) -> float:
        value = self.metrics[step].get(self.metric)
        if not self.direction or not isinstance(value, int | float) or not math.isfinite(value):
            return math.inf
        return value if self.direction == "min" else -value
