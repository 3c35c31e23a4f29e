"""The encoder of a table: the way from its columns, in memory or in files, to an export."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from typing_extensions import override

from estimator_kit.contract.encoder import Encoder
from input_fns.base.formats import Batch, PredictionData
from input_fns.sources.tables import raw_rows
from input_fns.sources.tables.readers import multi_file
from input_fns.sources.tables.schema import Schema
from input_fns.sources.tables.spelling import Speller


class TableEncoder(Encoder):
    """Gives an export a table's raw columns, spelled as in training. Its graph does the rest.

    Args:
        schema: the columns, as they were fitted to the training data.
        stored: what `data.json` held, if it was read from there. That is written back as it is,
            so that an earlier release's file gains none of the fields that came later.
    """

    kind = "table"
    is_exclusive = True

    def __init__(self, schema: Schema, stored: dict[str, Any] | None = None) -> None:
        self.schema = schema
        self._stored = stored

    def with_schema(self, schema: Schema) -> "TableEncoder":
        """Returns the same encoder, with the schema that a pass over the data has completed."""
        return TableEncoder(schema)

    @override
    def to_json(self) -> dict[str, Any]:
        return self._stored or self.schema.to_json()

    @override
    def encode(self, inputs: Any) -> Any:
        return self._speller.spelled(inputs)

    def encode_files(self, read: multi_file.Reader, data: PredictionData) -> Iterator[Batch]:
        """Does what `encode` does for files, a batch at a time, and names or skips bad rows."""
        return raw_rows.batches(read, data, self.schema.without_labels())

    @property
    @override
    def classes_by_label(self) -> Mapping[str, Sequence[str]]:
        if len(self.schema.labels) == 1:
            return {}
        return {label.name: label.classes for label in self.schema.labels if label.classes}

    @functools.cached_property
    def _speller(self) -> Speller:
        return Speller(self.schema)
