"""Tells which tuning trial this job is, and writes the scores that Vertex AI's tuner reads."""

import collections
import json
import logging
import os
import time
from collections.abc import Mapping
from typing import Any

from estimator_kit.config.services import sagemaker, vertex
from estimator_kit.contract.metrics import is_per_class
from estimator_kit.topology import environment

_logger = logging.getLogger(__name__)

_DEFAULT_PATH = "/tmp/hypertune/output.metrics"
_DEFAULT_METRIC = "training/hptuning/metric"
_MOST_LINES = 100
_OWN_KEYS = ("checkpoint_path", "global_step", "timestamp", "trial")


def trial() -> str | None:
    """Returns the name of this job's trial, which a restart keeps. None outside a tuning job."""
    return sagemaker.trial() or vertex.trial()


def job() -> str | None:
    """Returns what tells this tuning job from another whose trials have the same names."""
    return environment.text("CLOUD_ML_JOB_ID")


def path() -> str | None:
    """Returns the file that the tuner reads, or None outside a tuning job."""
    if named := environment.text("CLOUD_ML_HP_METRIC_FILE"):
        return named
    return _DEFAULT_PATH if vertex.trial() else None


class MetricFile:
    """The file of scores that Vertex AI's tuner reads.

    It has a line for each metric, so that any of their names can be the job's metricId.
    """

    def __init__(self, best_metric: str | None) -> None:
        self._best_metric = best_metric
        self._lines: collections.deque[str] = collections.deque(maxlen=_MOST_LINES)

    def report(self, step: int, checkpoint: str, metrics: Mapping[str, Any]) -> None:
        """Adds an evaluation's scores to the file. Outside a tuning job, it does nothing."""
        target = path()
        if not target:
            return
        scores = {name: x for name, x in metrics.items() if not is_per_class(name)}
        scores[_DEFAULT_METRIC] = metrics.get(self._best_metric or "")
        values = checkpoint, str(step), time.time(), vertex.trial() or "0"
        shared = dict(zip(_OWN_KEYS, values, strict=True))
        self._lines.extend(
            json.dumps({name: str(float(value))} | shared, sort_keys=True) + "\n"
            for name, value in scores.items()
            if isinstance(value, int | float) and name not in _OWN_KEYS
        )
        try:
            os.makedirs(os.path.dirname(os.path.abspath(target)), exist_ok=True)
            # In place, as the service may have mounted this very file.
            with open(target, "w", encoding="utf-8") as file:
                file.write("".join(self._lines))
        except OSError as error:
            _logger.warning("Cannot write the tuner's file %s: %s.", target, error.strerror)
