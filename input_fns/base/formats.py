"""What a format of files declares. `estimator_kit.contract.parts` lists the formats."""

import dataclasses
import itertools
import pkgutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from estimator_kit.contract import parts
from input_fns.base.data_source import Source
from input_fns.base.findings import Findings
from input_fns.base.fitted_state import FittedState
from input_fns.base.settings import Settings

Opener = Callable[[list[str], str, Settings, FittedState | None], Source]
"""Takes the paths, a name for messages, the settings, and what the training data taught."""


class Batch(NamedTuple):
    """A batch to predict from. Each of its values has one row per example."""

    inputs: dict[str, Any]
    """What the export's signature takes."""
    identities: dict[str, Any]
    """What tells the user which example a row is about."""

    @property
    def size(self) -> int:
        """The number of examples."""
        return len(next(iter(self.inputs.values())))

    def rows(self, start: int, stop: int) -> "Batch":
        """Returns the examples from `start` up to `stop`."""
        inputs = {name: values[start:stop] for name, values in self.inputs.items()}
        identities = {name: values[start:stop] for name, values in self.identities.items()}
        return Batch(inputs, identities)


@dataclasses.dataclass(frozen=True)
class PredictionData:
    """Files to predict from, and what is known of the export that will get them."""

    paths: list[str]
    name: str
    settings: Settings
    findings: Findings
    like: FittedState | None
    specs: Mapping[str, Any]
    """The export's inputs."""
    keep: Sequence[str]
    """The columns to copy to each row."""
    batch_size: int

    @property
    def takes_one_text(self) -> bool:
        """Whether the export's only input is text."""
        return [spec.dtype for spec in self.specs.values()] == [tf.string]

    def batched(self, items: Iterable[Any]) -> Iterator[Any]:
        """Yields the items, up to the limit, in arrays of the batch size."""
        remaining = itertools.islice(items, self.settings.limit)
        while batch := list(itertools.islice(remaining, self.batch_size)):
            yield np.array(batch, object)


class Format(NamedTuple):
    """A format of files: how to recognize it, and how to open it."""

    open: Opener
    settings: tuple[str, ...] = ()
    """The shaping settings that it understands."""
    names: str | None = None
    """A regular expression for its files' names, in lower case and without `.gz`."""
    recognizes: Callable[[bytes], object] | None = None
    """Tells it by a file's first bytes, which count for more than the name."""
    open_unlabelled: Opener | None = None
    """For predictions, if `open` would ask for labels."""
    raw_batches: Callable[[PredictionData], Iterator[Batch] | None] | None = None
    """Reads it undecoded, or returns None if this export does not encode it itself."""


def every() -> dict[str, Format]:
    """Imports and returns each format, by the name that `--data-format` gives it."""
    return {name: pkgutil.resolve_name(reference) for name, reference in parts.FORMATS.items()}
