"""What a comparison can say of one subject, and of the whole job."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

EQUAL, DIFFERS, NOT_COMPARED, CRASHED = "equal", "differs", "not compared", "crashed"
INCOMPLETE = "incomplete"
EXIT_CODES = {EQUAL: 0, DIFFERS: 1, INCOMPLETE: 3}

GAPS = {
    "answers": "No request could be made up that an export answers",
    "branch": "A metric decides on a call that was not made, or on the end of a loop",
    "chance": "An input or a starting weight differs from run to run, in spite of the seeds",
    "error": "A call raises the same error on both sides, and the script catches it",
    "fork": "A process that the script forks makes calls of its own",
    "hooks": "A hook evaluates during training",
    "length": "No step limit ends a call, and its input or a hook was not seen to",
    "loop": "The script's loop has rounds that were neither measured nor repeats",
    "noise": "Rounding alone moves most results, or they are not finite, or no weight moves",
    "old-crash": "The old side crashed before the script's end",
    "old-servers": "The old TensorFlow cannot serve the new export",
    "other-training": "The script also takes gradients outside its Estimators",
    "strategy": "The script's distribution strategy has several replicas, and was left out",
    "tpu-export": "An export holds a graph for a TPU, whose answers were not compared",
}
"""The names that `--accept` takes."""


class Check(NamedTuple):
    """The verdict on one subject, such as the loss: a row of the report's table."""

    subject: str
    verdict: str
    detail: str
    largest: float | None = None
    gap: str | None = None
    """The name by which `--accept` takes a verdict other than equal, if it can."""
    call: int | None = None
    """The number of the script's call that it is about."""


def not_compared(subject: str, gap: str, detail: str) -> Check:
    """Returns the verdict for a gap."""
    assert gap in GAPS
    return Check(subject, NOT_COMPARED, detail, gap=gap)


def overall(checks: Sequence[Check], accepted: Collection[str]) -> str:
    """Returns EQUAL, DIFFERS or INCOMPLETE for the whole job."""
    verdicts = {check.verdict for check in checks if check.gap not in accepted}
    if DIFFERS in verdicts:
        return DIFFERS
    return EQUAL if verdicts <= {EQUAL} else INCOMPLETE
