"""What the driver and the two builder packages agree on. Imports no TensorFlow."""

import contextvars
import inspect
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

ModelFn = Callable[..., Any]
InputFn = Callable[..., Any]
Report = Callable[[int, Mapping[str, float]], None]

MASK_KEY = "is_real_example"
"""The feature that is 1.0 for an example and 0.0 for a row that only pads the batch."""

WEIGHT_KEY = "example_weight"
"""The feature that says how much each example counts, in the loss and the metrics."""

LABEL_MASK_KEY = "labels_mask"
"""The feature that is 0.0 where a sequence of labels is padded."""

LOSS_KEYS = (MASK_KEY, WEIGHT_KEY, LABEL_MASK_KEY)
"""The features that are for the loss, and never for the network."""

INPUTS_KEY = "inputs"
"""The name given to features that are one tensor rather than a dict."""

ID_PREFIX = "ids/"
"""Starts the name of a feature whose int32 values are rows of an embedding: one an example, or a
padded list that has a `NAME_mask` beside it."""

CROSS_PREFIX = "crosses/"
"""Starts the name of a feature with one int32 an example, which numbers a combination of values."""

TOKEN_KEYS = ("input_ids", "input_mask", "segment_ids")
"""The features of a tokenized text, by the names that BERT gave them."""

WORD_STARTS_KEY = "word_starts"
"""The feature that has the position of each word's first token, for a label per word."""

DATA_FILE = "data.json"
"""Where a model directory keeps what was learned from the training data."""

BAD_VALUE = "Bad value: "
"""Starts the message of a check in the graph, which the driver turns into a UsageError."""

AVERAGE = "/ExponentialMovingAverage"
"""Ends the name of a weight's moving average."""

LOG_EVERY_PARAM = "log_every_steps"

UNSPLIT_BATCH_PARAM = "estimator_kit_unsplit_batch"
"""Turns microbatches off for `--debug`, which cannot see into their loop."""


class UsageError(ValueError):
    """A mistake in flags, data or arguments. The message names the cause and the fix."""


class NotExportable(UsageError):
    """The model_fn or its features allow no export."""


class NotFinite(FloatingPointError):
    """Training made a NaN. The message says where."""


class WriteFailed(OSError):
    """The disk is full or forbidden. What was saved before is whole."""


class Unavailable(ConnectionError):
    """The TPU or a peer is away. It is safe to run again."""

    @classmethod
    def of(cls, error: Any) -> "Unavailable":
        return cls(f"The TPU or a peer is unavailable: {gist(error.message)}")


class Lost(Unavailable):
    """It will not come back for this process, so retrying is of no use."""


class Stalled(TimeoutError):
    """The run made no progress for too long. It is safe to run again."""


class PeerFailed(RuntimeError):
    """Another task of the cluster has ended with an error."""


class Dismissed(Exception):
    """The chief has finished, and this task of the cluster is no longer needed."""


EXIT_CODES: dict[type[Exception], int] = {
    Dismissed: 0,
    NotFinite: 1,
    WriteFailed: 1,
    PeerFailed: 1,
    UsageError: 2,
    Unavailable: 42,
    Stalled: 42,
}


class Serving(NamedTuple):
    """The way from what an export takes to a model's features. Each value is a batch."""

    specs: Mapping[str, Any]
    features: Callable[[Mapping[str, Any]], Any]
    from_examples: Callable[[Any], Mapping[str, Any]] | None = None
    """Parses serialized Examples into `specs`, if they hold more than those values as they are."""
    classes: Sequence[str] | Mapping[str, Sequence[str]] | None = None
    """With several labels, those of each label that has names."""
    recipe: Sequence[Mapping[str, Any]] = ()
    """The steps from the data to the features, as JSON. Each has its name as `step`, what it
    `does` in words, and its settings."""


class Display(Protocol):
    """Where a model_fn's scalars go while the driver trains."""

    scalars: Mapping[str, Any]
    """Off a TPU, the driver fetches the tensors that are put here."""

    def claim_report(self) -> Report:
        """On a TPU, the model_fn reports them itself."""


display: contextvars.ContextVar[Display | None] = contextvars.ContextVar("display", default=None)


class PlacedLabel(NamedTuple):
    label: int
    place: str


class LabelColumn(NamedTuple):
    """One of several labels. It reaches the model as int32 if it has extremes, else as float32."""

    name: str
    classes: Sequence[str] | None
    extremes: Sequence[PlacedLabel]
    """Its lowest and highest value, if all are whole numbers or classes."""


def exit_code(error: Exception) -> int:
    return next((code for kind, code in EXIT_CODES.items() if isinstance(error, kind)), 1)


def call_with_accepted(function: Callable[..., Any], *args: Any, **offered: Any) -> Any:
    """Calls `function` with those of the offered arguments that it names, as Estimator does."""
    named = inspect.signature(function).parameters.keys() - getattr(function, "keywords", {}).keys()
    return function(*args, **{name: value for name, value in offered.items() if name in named})


def check_signature(
    function: Any, role: str, positional: int, offered: Sequence[str], takes: str = ""
) -> None:
    """Refuses a function that `call_with_accepted` could not call."""
    try:
        signature = inspect.signature(function)
        named = dict.fromkeys(name for name in offered if name in signature.parameters)
        signature.bind(*[None] * positional, **named)
    except TypeError as error:
        first = ("", "the features, then ", "the features and labels, then ")[positional]
        takes = takes or (f"{first}any of {', '.join(offered)}" if offered else "no arguments")
        raise UsageError(
            f"Cannot call {name_of(function)} as {role}: {error}. It should take {takes}."
        ) from None


def name_of(function: Callable[..., Any]) -> str:
    function = getattr(function, "func", function)  # A partial has no name of its own.
    return getattr(function, "__name__", type(function).__name__)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def gist(message: str) -> str:
    """Returns the line of a TensorFlow error that says what happened, without the stack traces."""
    lines = [line for line in message.splitlines() if line.strip() and not line[0].isspace()]
    headings = ("Detected at", "From /job:", "Graph execution", "Node: ")
    told = (line for line in lines if not line.startswith(headings))
    return re.sub(r"^\{\{.*\}\} ", "", next(told, message))


def listing(names: Iterable[object], most: int = 12) -> str:
    shown = [repr(name) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if shown[most:] else "")


def classes_by_prefix(
    classes: Sequence[str] | Mapping[str, Sequence[str]] | None,
) -> dict[str, Sequence[str]]:
    """Returns the classes' names by how their predictions' names start: "LABEL/", or "" for one."""
    if isinstance(classes, Mapping):
        return {f"{label}/": names for label, names in classes.items() if names}
    return {"": classes} if classes else {}


def split_mask(features: Any) -> tuple[Any, Any]:
    """Returns what a network takes, unwrapped if that is only "inputs", and the mask or None."""
    if not isinstance(features, Mapping):
        return features, None
    rest = {name: value for name, value in features.items() if name not in LOSS_KEYS}
    return rest[INPUTS_KEY] if list(rest) == [INPUTS_KEY] else rest, features.get(MASK_KEY)
