"""Reads a table's columns as they are, for an export that encodes them itself."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import listing
from input_fns.base import selection
from input_fns.base.formats import Batch, PredictionData
from input_fns.base.stores import Array
from input_fns.sources.tables import cells, spelling
from input_fns.sources.tables.conversion import Chunk, Converter
from input_fns.sources.tables.parsing import date_cells
from input_fns.sources.tables.readers import multi_file
from input_fns.sources.tables.readers.table import Table
from input_fns.sources.tables.schema import Categorical, Numeric, Schema


def batches(read: multi_file.Reader, data: PredictionData, schema: Schema) -> Iterator[Batch]:
    """Yields the features' raw columns, with what names each row, and reports the bad rows."""
    tables, size = opened(read, data, schema.features), data.batch_size
    converter = Converter(tables, schema, data.settings)
    for chunk in converter.chunks(data.findings, data.name, data.keep):
        inputs = {x.name: chunk.numbers[:, index] for index, x in enumerate(schema.numeric)}
        inputs |= {x.name: date_cells.as_iso(inputs[x.name]) for x in schema.dates}
        inputs |= {x.name: chunk.numbers[:, place] for x, place in schema.vector_places}
        for x in schema.categorical:
            inputs[x.name] = spelling.as_trained(chunk.columns[x.name], chunk.ids[x.name], x.values)
        inputs |= {x.name: spelling.texts(chunk.columns[x.name]) for x in schema.ids}
        batch = Batch(inputs, identities(chunk, data))
        yield from (batch.rows(x, x + size) for x in range(0, batch.size, size))
    converter.warn_of_unknown(data.name)


def opened(read: multi_file.Reader, data: PredictionData, names: Sequence[str]) -> list[Table]:
    """Opens the files of the data, and checks that each has the columns to keep."""
    tables = multi_file.open_all(read, data.paths, [*names, *data.keep], data.settings.encoding)
    for table in tables:
        for name in data.keep:
            selection.require(name, table.names, "--keep-columns", table.path)
    return tables


def identities(chunk: Chunk, data: PredictionData) -> dict[str, Array]:
    """Returns each row's file if there are several, its line or number, and the kept columns."""
    found: dict[str, Array] = {}
    if len(data.paths) > 1:
        found["file"] = np.full(len(chunk.places), chunk.table.path, object)
    found[chunk.table.unit] = chunk.places
    return found | {name: _copied(chunk.columns[name]) for name in data.keep}


def _copied(column: pa.Array) -> Array:
    texts = cells.as_numpy(cells.as_text(column))
    if not cells.is_list(column.type):
        return texts
    return np.fromiter((each.split(cells.ITEM_END)[:-1] for each in texts), object)


def schema_from_specs(data: PredictionData) -> Schema:
    """Returns a column for each input of an export whose model was not trained on a table."""
    if wide := [name for name, x in data.specs.items() if x.shape[1:] not in ([], [1])]:
        raise UsageError(
            f"{data.name} is a table, but the model's {listing(wide)} takes more than one "
            "value an example. Give arrays or records."
        )
    numeric = [Numeric(name) for name, x in data.specs.items() if x.dtype != tf.string]
    texts = [Categorical(name, []) for name, x in data.specs.items() if x.dtype == tf.string]
    return Schema(numeric, texts, labels=[], weight=None)
