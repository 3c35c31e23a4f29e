"""What a side has measured: the facts in its `outcome.json`, and the arrays beside that.

A recording holds the old side's, so a change here needs a new `recording.FORMAT`.

The arrays of a call are in groups:

- `weights-N` before early step N, and `weights-last` after them. The new side has only the first.
- `input-N`: the side's own Nth batch.
- `updates-N`: a sketch of each variable's update in measured step N. On the old side, `lengths-N`
  has the length of that update, of its noise and of its resolution.
- `metrics`, `predictions-N`, and an export's `request-N` and `answer-N`.
"""

import dataclasses
import pathlib
from typing import Any, TypedDict

from estimator_kit.compat.compare import arrays, record
from estimator_kit.contract.wording import gist

DtypeAndShape = list[Any]
"""A dtype's name and a list of sizes. A size, or the whole list, is None where it is unknown."""
Error = list[str]
"""An exception's class name and message."""


class Stack(TypedDict, total=False):
    """The software and the device of one side."""

    python: str
    interpreter: str
    tensorflow: str
    numpy: str
    estimator_kit: str | None
    written_for: str | None
    tpu: str | None


class InputFacts(TypedDict):
    """What one call's input_fn has given."""

    tensors: dict[str, DtypeAndShape]
    stages: list[list[Any]]
    """Each repeat, take and shuffling queue, with its count."""
    stored: int
    count: int
    """The batches that were read. `totals` has a sum over them for each tensor."""
    totals: dict[str, float]
    has_ended: bool
    is_endless: bool


class CallFacts(TypedDict, total=False):
    """One call of an Estimator. A call that has failed lacks the keys that it did not get to."""

    number: int
    name: str
    """train, evaluate, predict or export."""
    estimator: str
    line: str
    round: int
    """How often this place in the script has made the call with the same model and input."""
    is_skipped: bool
    error: Error

    checkpoint: str | None
    cores: int
    strategy_replicas: int
    has_seed: bool
    draws: list[str]
    """The type of each random op in the model_fn."""
    hooks: dict[str, Any]
    variables: dict[str, DtypeAndShape]
    input: InputFacts
    limit: int | None
    """The global step at which training must stop, or the steps of an evaluation."""

    start: int
    end: int
    has_end: bool
    """Whether `end` is known. Otherwise only a hook or the input's end would stop the run."""
    stopped_at: int | None
    saved: dict[str, DtypeAndShape]
    """What the checkpoint at the end holds."""
    trainable: list[str]
    early_steps: int
    late_steps: list[int]
    steps: list[dict[str, Any]]
    """The global step before each measured step, its loss, and the noise in that."""

    measured_steps: int
    noise: dict[str, float]
    cut_after: int | None
    """The batch after which a long prediction was ended."""

    assets: dict[str, str]
    signatures: dict[str, dict[str, Any]]
    answers: dict[str, dict[str, Any]]
    ops: list[str]
    unknown_ops: list[str]
    load_error: Error | None


class Outcome(TypedDict, total=False):
    """All that a side reports, but for arrays."""

    stack: Stack
    calls: list[CallFacts]
    refusal: str
    """Why there is nothing to compare."""
    crash: str
    """How the side has failed, with its error."""
    error: Error
    was_ended: bool
    is_endless: bool
    has_forked_calls: bool
    branches: list[str]
    """The lines at which a metric decides on calls that were not seen, or on a loop's end."""
    other_training: str
    """The line that takes gradients outside an Estimator."""
    ops: dict[str, list[str]]
    """The attributes of each op that the old TensorFlow has, if the script exports."""


@dataclasses.dataclass(frozen=True)
class Call:
    """One side's measurements of one call."""

    folder: pathlib.Path
    facts: CallFacts

    def has(self, group: str) -> bool:
        """Returns whether the call got so far as to store a group of arrays."""
        return (self.folder / f"{record.file_of(self.facts['number'], group)}.npz").exists()

    def arrays(self, group: str) -> dict[str, Any]:
        """Reads a group of named arrays, such as "input-1" or "metrics"."""
        return arrays.read(str(self.folder), record.file_of(self.facts["number"], group))


@dataclasses.dataclass(frozen=True)
class Side:
    """One finished process of a comparison."""

    folder: pathlib.Path
    outcome: Outcome

    @property
    def calls(self) -> dict[int, Call]:
        """Its calls by their numbers."""
        return {facts["number"]: Call(self.folder, facts) for facts in self.outcome["calls"]}


def described(error: Error) -> str:
    """Returns an exception in one line."""
    kind, message = error
    return f"{kind}: {gist(message)}"
