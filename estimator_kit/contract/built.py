"""The types of what the builders return. They tell the driver more than a plain function can."""

import abc
import contextlib
import contextvars
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

from estimator_kit.contract.labels import LabelCoding, LabelColumn, PlacedLabel
from estimator_kit.contract.serving import Serving


class DataSource(Protocol):
    """What the driver may ask of an opened data set. `Source` in `input_fns` implements it."""

    name: str
    num_classes: int | None
    """How many classes there are, if that is known without a look at the labels."""
    usual_head: str | None
    """The head for its labels, where their shape would not tell what they mean."""
    fitted_itself: bool
    """Whether it learned from its own data something that only training data should teach."""

    label_columns: Sequence[LabelColumn]
    """Set if there are several labels."""

    @property
    def kind(self) -> str:
        """The kind of data, as `data.json` names it."""

    @property
    def trial_limit(self) -> int | None:
        """The `--limit` under which a vocabulary or a scaling was learned, if there was one."""

    @property
    def classes(self) -> list[str] | None:
        """The name of each label, if the data has names."""

    @property
    def known_examples(self) -> int | None:
        """The number of examples, if that takes no pass over the data."""

    @property
    def num_examples(self) -> int:
        """The number of examples. Counting them may take a pass over the data."""

    def label_extremes(self, read_all: bool) -> list[PlacedLabel]:
        """Returns the lowest and the highest label: so far, or after a pass over the data."""

    def refuse_data_left_out(self) -> None:
        """Raises UsageError if a folder of its files has more of them further down."""


class BuiltModelFn(abc.ABC):
    """A model_fn from `model_fn_builder`. It logs its own scalars, and honours the padding mask."""

    takes_padding = True

    @abc.abstractmethod
    def __call__(
        self, features: Any, labels: Any, mode: str, params: Any, config: Any = None
    ) -> Any:
        """Returns the spec for this mode, as any model_fn does."""

    @abc.abstractmethod
    def forward_pass(self, features: Any, training: bool, params: Any) -> Any:
        """Runs the network without its head, for a reusable export."""

    @abc.abstractmethod
    def sidecars(self) -> Mapping[str, str]:
        """Returns the text of the files that describe its pretrained model."""

    @abc.abstractmethod
    def label_weights(self, labels: Any) -> Any:
        """Returns how much each label counts, through ops that fail on a bad one."""

    @abc.abstractmethod
    def check_label(self, label: int, place: str, name: str | None = None) -> None:
        """Raises UsageError unless the head can use this whole-number label.

        `place` says where the data has it, and `name` which label it is, if there are several.
        """


class BuiltInputFn(abc.ABC):
    """An input_fn from `input_fn_builder`. It knows its length, its raw form and its bad rows."""

    repeats: bool
    batches_ahead: ClassVar[int]
    """How many batches it holds ready beside the one that the model has."""

    @property
    @abc.abstractmethod
    def source(self) -> DataSource:
        """The data set, as it is read for this input_fn's `preprocess`."""

    @property
    @abc.abstractmethod
    def num_examples(self) -> int:
        """Counts the examples, which may take a pass over the data."""

    @property
    @abc.abstractmethod
    def epoch_size(self) -> int:
        """Like `num_examples`, but trusts a count that the data set states."""

    @abc.abstractmethod
    def __call__(self, params: Any, mode: str | None = None, input_context: Any = None) -> Any:
        """Returns the dataset of batches, in the size that `params` gives."""

    @abc.abstractmethod
    def example_specs(self) -> tuple[Any, Any]:
        """Returns the specs of one example's features and labels."""

    @abc.abstractmethod
    def serving(self) -> Serving:
        """Returns what an export takes, and the way from there to the model's features."""

    @abc.abstractmethod
    def sidecars(self) -> Mapping[str, str]:
        """Returns the text of the files that stay with a model, `DATA_FILE` among them."""

    @abc.abstractmethod
    def fingerprint(self) -> str | None:
        """Returns a digest that tells this data from other data, if there is one."""

    @abc.abstractmethod
    def label_digest(self) -> str | None:
        """Returns a digest of the labels, if the fingerprint may miss a change in them."""

    @abc.abstractmethod
    def content_digest(self) -> str | None:
        """Returns a digest by which two machines compare their data, if there is one."""

    @abc.abstractmethod
    def files_read_by_workers(self) -> Iterable[str]:
        """Returns the files that the graph opens, wherever it runs."""

    @abc.abstractmethod
    def label_extremes(self) -> list[PlacedLabel]:
        """Returns the lowest and the highest whole-number label.

        For training data, that is among the examples that have been read so far.
        """

    @abc.abstractmethod
    def label_columns(self) -> list[LabelColumn]:
        """Describes the labels if they are a dict of several, and is empty otherwise."""

    @property
    @abc.abstractmethod
    def id_counts(self) -> Mapping[str, int]:
        """How many different ids each feature of ids or crosses can hold."""

    @abc.abstractmethod
    def label_counts(self, label: str, read_all: bool) -> dict[int, float] | None:
        """Returns how often each whole number is the label of this name, or "" for a lone one.

        They are the data's own numbers, before any coding. Without `read_all` it returns None
        where that would take a pass over the examples.
        """

    @abc.abstractmethod
    def label_scale(self, label: str) -> LabelCoding:
        """Measures the mean and the deviation of a label, in a sample if the data is streamed."""

    @property
    @abc.abstractmethod
    def label_codings(self) -> Mapping[str, LabelCoding]:
        """What the run has learned about its labels, by their names."""

    @abc.abstractmethod
    def code_labels(self, codings: Mapping[str, LabelCoding]) -> None:
        """Has classes numbered as the codings say, and keeps those with the run."""

    @abc.abstractmethod
    def first_labels(self) -> Any:
        """Returns an array of the first few hundred labels, as the model gets them."""

    @abc.abstractmethod
    def examine(self) -> list[PlacedLabel]:
        """Reads all of the data, refuses a bad record or a NaN, and returns the extreme labels."""

    @abc.abstractmethod
    def for_evaluation(self) -> "BuiltInputFn":
        """Returns the same examples, once each and without training's preprocessing."""

    @abc.abstractmethod
    def without_mask(self, eval_batch_size: int) -> "BuiltInputFn":
        """Returns the input for a model_fn that knows no padding: whole batches, and no mask."""

    @abc.abstractmethod
    def remainder(self) -> "BuiltInputFn":
        """Returns the input of the last examples, which `without_mask` has left out."""

    @abc.abstractmethod
    def like(self, other: "BuiltInputFn | str") -> "BuiltInputFn":
        """Returns the same input, encoded like another one or as a `DATA_FILE` says."""


def takes_padding(model_fn: Any) -> bool:
    """Returns whether a model_fn is known to leave out the rows that `MASK_KEY` marks."""
    return getattr(model_fn, "takes_padding", False)


def sidecars_of(*functions: Any) -> dict[str, str]:
    """Returns the files that stay with a model, from those of the functions that were built."""
    built = (each for each in functions if isinstance(each, BuiltModelFn | BuiltInputFn))
    return {name: text for each in built for name, text in each.sidecars().items()}


class ReusableHook:
    """Marks a hook of ours that keeps nothing from one session to the next."""


class InputCall(NamedTuple):
    """One call of a built input_fn, and the dataset that it returned."""

    input_fn: BuiltInputFn
    batch_size: int
    mode: str | None
    dataset: Any


input_calls: contextvars.ContextVar[list[InputCall] | None] = contextvars.ContextVar(
    "input_calls", default=None
)


@contextlib.contextmanager
def recording_input_calls() -> Iterator[list[InputCall]]:
    """Lists the built input_fns that are called within, which shows what a wrapper wraps."""
    calls: list[InputCall] = []
    token = input_calls.set(calls)
    try:
        yield calls
    finally:
        input_calls.reset(token)
