"""The contents of `outcome.json`, in which a side reports all that is not an array."""

from typing import Any, TypedDict

DtypeAndShape = list[Any]
"""A dtype's name and a list of sizes. A size, or the whole list, is None where it is unknown."""


class RecordedInput(TypedDict):
    """Describes the batches that a side has recorded from one input_fn."""

    tensors: dict[str, DtypeAndShape]
    count: int
    chance: str | None
    """What makes the input differ from run to run, if anything does."""


class Stack(TypedDict, total=False):
    """The software and the device of one side."""

    python: str
    interpreter: str
    tensorflow: str
    numpy: str
    estimator_kit: str | None
    written_for: str | None
    tpu: str | None


class Outcome(TypedDict, total=False):
    """What a side has measured. A part is a mode, or its recording, such as "train input"."""

    refusal: str
    """Why the script cannot be compared. It is then the only key."""
    call: str
    """The script's first call: train, evaluate, predict or train_and_evaluate."""
    estimator: str
    has_strategy: bool
    checkpoint: str | None
    """The checkpoint that it started from, by the path that the script sees."""
    checkpoint_location: str | None
    """Where that really is, under the guard on files."""
    stack: Stack
    done: list[str]
    """The parts that succeeded."""
    errors: dict[str, list[str]]
    """For each part that failed, the error's class name and message."""
    variables: dict[str, DtypeAndShape]
    inputs: dict[str, RecordedInput]
    draws: dict[str, list[list[Any]]]
    """For each mode, the type and shape of each random op in the model_fn."""
    replicas: int
    losses: list[float]
    noisy: list[str]
    """The variables that took some of the old side's values, as only rounding had moved them."""
