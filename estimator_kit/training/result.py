"""What a run reports, and `result.json`."""

import dataclasses
import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

_FORMAT = 1


@dataclasses.dataclass(frozen=True, kw_only=True)
class Result:
    global_step: int
    metrics: dict[str, Any]
    """The last evaluation. Empty if there was none."""
    best: dict[str, Any] | None = None
    export_dir: str | None = None


def plain_metrics(evaluation: Mapping[str, Any]) -> dict[str, Any]:
    """Returns Python numbers and lists. Serialized summaries are left to the event file."""
    return {
        name: np.asarray(value).tolist()
        for name, value in sorted(evaluation.items())
        if name != "global_step" and np.asarray(value).dtype.kind in "biuf"
    }


def to_json(result: Result) -> str:
    fields = {"format": _FORMAT, **dataclasses.asdict(result)}
    return json.dumps(_null_where_not_finite(fields), indent=2, allow_nan=False) + "\n"


def _null_where_not_finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _null_where_not_finite(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_null_where_not_finite(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
