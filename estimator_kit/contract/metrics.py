"""What a metric's name tells about it."""

import re
from collections.abc import Mapping
from typing import Any

from estimator_kit.contract.errors import UsageError

_WORDS = {
    "min": r"loss|error|perplexity|entropy|(?<![a-z])(mae|mape|r?msl?e|nll|wer)(?![a-z])",
    "max": r"accuracy|precision|recall|(?<![a-z])(acc|auc|bleu|dice|f1|m?iou|ndcg|r2)(?![a-z])",
}
DIRECTIONS = tuple(_WORDS)
_SCORE_OF_A_LABEL = re.compile(
    r"/(auc(_precision_recall)?|(top_\d+_)?accuracy|(span_)?(precision|recall|f1))"
    r"(_macro|_weighted)?(/\d+)?$"
)


def usual_direction(metric: str) -> str | None:
    """Returns "min" if lower is better, "max" if higher is, and None if the name does not tell."""
    if _SCORE_OF_A_LABEL.search(metric):  # The label may be called "error" or "loss".
        return "max"
    return next((way for way, words in _WORDS.items() if re.search(words, metric.lower())), None)


def direction_of(metric: str, stated: str | None, argument: str) -> str:
    """Returns the stated direction or else the usual one. `argument` is how a user states it."""
    direction = stated or usual_direction(metric)
    if direction is None:
        raise UsageError(
            f"There is no metric {metric!r} among the usual ones, so its name does not tell which "
            f"way is better. Check the name, or give {argument}=min or {argument}=max."
        )
    if direction not in DIRECTIONS:
        raise UsageError(f"There is no direction {direction!r}. Use min or max.")
    return direction


def is_per_class(metric: str) -> bool:
    """Returns whether a metric is that of one class, as `recall/3` is."""
    return bool(re.search(r"/\d+$", metric))


def format_scalars(scalars: Mapping[str, Any]) -> str:
    """Returns the scalars as in "loss 0.12345, examples 100", for a line of the log."""
    return ", ".join(
        f"{name} {value:.5g}" if isinstance(value, float) else f"{name} {value}"
        for name, value in scalars.items()
    )
