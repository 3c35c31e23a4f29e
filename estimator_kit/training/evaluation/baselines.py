"""Puts metrics beside their baselines: what a model would score without looking at the features."""

import math
import re
from collections.abc import Collection, Mapping
from typing import Any

from estimator_kit.contract.metrics import format_scalars, is_per_class, usual_direction

_SUFFIX = "_baseline"
_DETAILS = re.compile(r"(_baseline|(precision|recall|f1)_weighted|(label|prediction)/mean)$")
_TOLERANCE = 1e-6


def headline(metrics: Mapping[str, Any], watched: Collection[str | None]) -> str:
    """Returns the main metrics and the `watched` ones for the console, each with its baseline."""
    parts = []
    for name, value in metrics.items():
        if name in watched or not (is_per_class(name) or _DETAILS.search(name)):
            baseline = _baseline(name, metrics)
            beside = "" if baseline is None else f" (baseline {baseline:.5g})"
            parts.append(format_scalars({name: value}) + beside)
    return ", ".join(parts)


def shortfall(metrics: Mapping[str, Any]) -> str | None:
    """Returns a sentence that names the metrics that are no better than their baselines, if any."""
    unbeaten = []
    for name, value in metrics.items():
        baseline = _baseline(name, metrics)
        if baseline is None or name.startswith("train/"):
            continue
        is_error = usual_direction(name.rpartition("/")[2]) == "min"
        gain = baseline - value if is_error else value - baseline
        if gain <= _TOLERANCE * baseline:
            unbeaten.append(f"{name} is {value:.5g} against {baseline:.5g}")
    if not unbeaten:
        return None
    return (
        "The model has not beaten the baseline, which always gives the same answer: "
        f"{', '.join(unbeaten)}."
    )


def _baseline(name: str, metrics: Mapping[str, Any]) -> float | None:
    own = name.rpartition("/")[2]
    found = metrics.get(name + _SUFFIX)
    if own == "auc":
        found = 0.5
    elif own == "auc_precision_recall":
        found = metrics.get(name.removesuffix(own) + "label/mean")
    are_numbers = all(isinstance(x, float) and not math.isnan(x) for x in (found, metrics[name]))
    return found if are_numbers else None
