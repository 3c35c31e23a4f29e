"""What every source offers to the pipeline."""

import abc
import types
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.labels import LabelColumn, PlacedLabel
from estimator_kit.contract.serving import Serving
from estimator_kit.filesystem import file_digests
from input_fns.base.findings import Findings
from input_fns.base.fitted_state import FittedState
from input_fns.base.stores import Array
from input_fns.order import Plan
from input_fns.reading import fingerprints
from input_fns.reading.paths import refuse_data_further_down

Columns = dict[str, tf.Tensor]
"""The features by name, and the labels under `LABELS`."""

Stage = Callable[[Columns], Columns]

LABELS = "<labels>"

# Streamed data up to these sizes is checked in full when it is opened, which takes seconds.
MAX_CHECKED_BYTES = 1 << 28
MAX_CHECKED_RECORDS = 200_000
MAX_CHECKED_IMAGES = 20_000


def scaling(feature: str, offset: float, divisor: float) -> dict[str, Any]:
    """Returns the step of an export's recipe that scales a feature's pixels."""
    does = "Take (pixel - offset) / divisor, as float32."
    return {"step": "scale", "does": does, "feature": feature, "offset": offset, "divisor": divisor}


def map_examples(stage: Stage, batch: Columns) -> Columns:
    """Applies a function of one example to a batch, outside of a Dataset."""
    specs = {name: tf.TensorSpec(x.shape[1:], x.dtype) for name, x in batch.items()}
    traced = tf.function(lambda x: stage(dict(x)), autograph=False).get_concrete_function(specs)
    outputs = tf.nest.map_structure(tf.TensorSpec.from_tensor, traced.structured_outputs)
    return tf.map_fn(traced, batch, fn_output_signature=outputs)


class Source(abc.ABC):
    """An opened data set.

    The pipeline draws *items* from it, such as row numbers or serialized records, and batches them.
    It then applies the `loader`, the `decoder` to each example, and `finish`.

    Users may rely on `name`, `num_examples`, `classes`, `id_counts`, `skipped` and `truncated`.
    """

    reopen: "Callable[[FittedState], Source] | None" = None
    """Opens the same data again, to be read like other data."""

    paths: Sequence[str] = ()
    """The files and folders that it was opened from."""

    given_paths: Sequence[str] = ()
    """The same, before each folder of data files was replaced by its files."""

    fitted_itself = False
    """Whether it learned from its own data something that only training data should teach."""

    fits_features = True
    """False if it can learn only its labels from its data, as under a pretrained tokenizer."""

    num_classes: int | None = None
    """How many classes there are, where the format tells without a look at the labels."""

    usual_head: str | None = None
    """The head for its labels, where their shape would not tell what they mean."""

    feature_columns: Any = None
    """The `FeatureColumns` that it was opened for, if any."""

    id_counts: Mapping[str, int] = types.MappingProxyType({})
    """How many different ids each feature of ids or crosses can hold."""

    label_columns: Sequence[LabelColumn] = ()
    """Set if there are several labels, which `LABELS` then holds as the columns of a matrix."""

    def __init__(self, name: str, fitted_state: FittedState, findings: Findings) -> None:
        self.name = name
        self.fitted_state = fitted_state
        self.findings = findings
        if fitted_state.classes:
            self.num_classes = len(fitted_state.classes)

    @property
    @abc.abstractmethod
    def num_examples(self) -> int:
        """The number of examples. Counting them may take a pass over the data."""

    @property
    def classes(self) -> list[str] | None:
        """The name of each label, if the data has names."""
        return self.fitted_state.classes

    @property
    def kind(self) -> str:
        """The kind of data, as `data.json` names it."""
        return self.fitted_state.encoder.kind

    @property
    def trial_limit(self) -> int | None:
        """The `--limit` under which a vocabulary or a scaling was learned, if there was one."""
        return self.fitted_state.trial_limit

    @property
    def skipped(self) -> int:
        """How many bad records were left out."""
        return self.findings.skipped

    @property
    def truncated(self) -> dict[str, int]:
        """How many examples of each feature were cut to the sequence length."""
        return dict(self.findings.truncated)

    @property
    def known_examples(self) -> int | None:
        """The number of examples, if that takes no pass over the data."""
        return self.num_examples

    def label_extremes(self, read_all: bool) -> list[PlacedLabel]:
        """The lowest and highest whole-number label: so far, or after a pass over the data."""
        return self.findings.label_extremes

    def stored_labels(self) -> Array | None:
        """Returns all labels, if they are numbers that can be had without reading the examples."""
        return None

    def for_preprocess(self, preprocess: Stage | None) -> "Source":
        """Returns the source as `preprocess` needs it, without the texts that go unused."""
        return self

    def examine(self) -> None:  # noqa: B027
        """Raises UsageError for a bad record in data that was too large to check at the start."""

    def refuse_data_left_out(self) -> None:
        """Raises UsageError if a folder of its files has more of them further down."""
        refuse_data_further_down(self.paths, self.given_paths)

    def streamed_files(self) -> Iterable[str]:
        """Returns the files that the graph reads itself, wherever it runs."""
        return ()

    def fingerprint(self) -> str | None:
        """Returns a digest of the data, or None if that cannot be had without running it."""
        paths = list(self.streamed_files()) or self.paths
        return fingerprints.of_files(paths) if paths else None

    def label_digest(self) -> str | None:
        """Returns a digest of the labels, if the fingerprint may miss a change in them."""
        return None

    def content_digest(self) -> str | None:
        """Returns a digest for machines to compare. It sees more files than the stored one."""
        paths = list(self.streamed_files()) or self.paths
        if not paths:
            return self.fingerprint()
        return f"{file_digests.digest_files(paths)} {self.label_digest()}"

    def sidecars(self) -> Mapping[str, str]:
        """Returns the text of the files that other programs need to prepare the model's input."""
        return self.fitted_state.encoder.sidecars()

    def place_of(self, number: int) -> str:
        """Says where an example is, for a message. `number` counts from 0."""
        return f"{self.name}, example {number + 1:,}"

    @abc.abstractmethod
    def in_order(self) -> tf.data.Dataset:
        """Returns every item once, in the order of the data."""

    @abc.abstractmethod
    def shuffled(self, plan: Plan) -> tf.data.Dataset:
        """Returns one host's items, without end."""

    @abc.abstractmethod
    def loader(self, staging_dir: str | None) -> Callable[[tf.Tensor], Columns]:
        """Returns the graph function from a batch of items to its columns.

        `staging_dir` is given if a remote worker runs the pipeline. It can read files there.
        """

    def decoder(self) -> Stage | None:
        """Returns the graph function to apply to each loaded example, if it needs one."""
        return None

    def finish(self, columns: Columns) -> Columns:
        """Turns a loaded and decoded batch into the model's features and labels."""
        return columns

    def served(self, specs: Mapping[str, tf.TensorSpec]) -> Serving:
        """Says what an export takes. By default that is `specs`, those of the finished features."""
        return Serving(specs, dict)

    def identities(self, items: Any, names: Sequence[str]) -> dict[str, Any]:
        """Returns what tells a batch's examples apart in predictions, with the values named."""
        if names:
            raise UsageError(
                f"--keep-columns is for tables and records, and {self.name} is neither."
            )
        return {}
