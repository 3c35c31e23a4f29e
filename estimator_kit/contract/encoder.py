"""The seam between data and serving: what a run learned from its data, as a typed object."""

import abc
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy.typing as npt
from typing_extensions import override

Arrays = dict[str, npt.NDArray[Any]]
"""A batch of named arrays, each with one row per example."""


class Encoder(abc.ABC):
    """What was learned from the training data, and how it applies to other data and to an export.

    Each kind of data has one subclass, which `parts.ENCODERS` lists. A source makes it, `data.json`
    stores it, and `Predictor` and `predict` both call it around an export. The defaults suit data
    that an export takes as it is.
    """

    kind: str
    """The name of the kind of data, in `data.json` and in messages."""

    is_exclusive: ClassVar[bool] = False
    """Whether this data reaches the model in a form that no other kind of data can stand in for."""

    @abc.abstractmethod
    def to_json(self) -> dict[str, Any]:
        """Returns what `data.json` holds under "fitted"."""

    def encode(self, inputs: Any) -> Any:
        """Turns a caller's values, such as a DataFrame or texts, into what the export takes."""
        return inputs

    def decode(self, encoded: Any, outputs: Arrays) -> Arrays:
        """Puts the export's outputs for the `encoded` inputs into the data's own terms."""
        return outputs

    def identities(self, encoded: Any) -> Arrays:
        """Returns what a reader needs beside the outputs, such as the words that were tagged."""
        return {}

    @property
    def classes_by_label(self) -> Mapping[str, Sequence[str]]:
        """The class names of each label that has them, if the data has several labels."""
        return {}

    def sidecars(self) -> Mapping[str, str]:
        """Returns the text of the files that other programs need to prepare the model's input."""
        return {}

    def without_labels(self) -> "Encoder":
        """Returns the encoder for data to predict from, whose labels and weights go unread."""
        return self

    @override
    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Encoder):
            return NotImplemented
        return self.kind == other.kind and self.to_json() == other.to_json()


@dataclasses.dataclass(eq=False)
class PlainEncoder(Encoder):
    """The encoder of data from which nothing is learned, such as arrays."""

    kind: str = "arrays"

    @override
    def to_json(self) -> dict[str, Any]:
        return {}
