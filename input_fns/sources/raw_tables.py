"""Tables that hand their columns, by name and unencoded, to `tf.feature_column`s."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import tensorflow as tf
from typing_extensions import override

from estimator_kit.compat.model.feature_columns import FeatureColumns
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import WEIGHT_KEY
from estimator_kit.contract.serving import Serving
from estimator_kit.contract.wording import flag
from input_fns.base import selection
from input_fns.base.data_source import Columns
from input_fns.base.findings import Findings
from input_fns.base.fitted_state import FittedState
from input_fns.base.sequences import mask_name
from input_fns.base.settings import Settings
from input_fns.base.stores import Array, Spool
from input_fns.sources.tables import cells, export_graph, id_cells
from input_fns.sources.tables.conversion import Chunk, Converter
from input_fns.sources.tables.fitting import columns as fitting
from input_fns.sources.tables.fitting import roles
from input_fns.sources.tables.readers.table import Block, Table, blocks_of
from input_fns.sources.tables.schema import Ids, Numeric, Schema, Vector
from input_fns.sources.tables.table_encoder import TableEncoder
from input_fns.sources.tables.table_source import TableSource

_SAID_BY_THE_COLUMNS = (
    "features", "id_columns", "bucket_columns", "crosses", "text_column", "vocabulary_size",
)  # fmt: skip
_USUAL_LONGEST_LIST = 64
_WHOLE_OR_EMPTY = r"^(-?\d{1,18})?$"
_PLAINLY_WHOLE = r"^(0|-?[1-9]\d{0,17})?$"
_UNUSED_HASH_SIZE = 2


class Raw(NamedTuple):
    """How the feature columns take one of the table's columns."""

    dtype: str
    shape: list[int]
    default: Any
    """What stands for a missing number, or None if that is an error."""


class RawTableEncoder(TableEncoder):
    """Keeps which columns the feature columns take, and in which types."""

    def __init__(self, schema: Schema, raw: Mapping[str, Raw]) -> None:
        super().__init__(schema)
        self.raw = raw

    @override
    def with_schema(self, schema: Schema) -> "RawTableEncoder":
        return RawTableEncoder(schema, self.raw)

    @override
    def to_json(self) -> dict[str, Any]:
        return self.schema.to_json() | {"raw": {k: x._asdict() for k, x in self.raw.items()}}


class _Texts:
    """Rows of texts, padded with empty ones. Each different text is kept once, in memory."""

    dtype = np.dtype(object)

    def __init__(self, length: int) -> None:
        self.numbers = Spool(np.int32, length)
        self._known = {"": 0}

    def add(self, texts: pa.Array, indexes: Array, rows: Array, count: int) -> None:
        """Appends `count` rows, given what `id_cells.in_column` returns."""
        known, length = self._known, self.shape[1]
        numbers = np.array([known.setdefault(x, len(known)) for x in texts.to_pylist()], np.int32)
        places = np.arange(len(rows)) - np.searchsorted(rows, rows)
        padded, kept = np.zeros((count, length), np.int32), places < length
        padded[rows[kept], places[kept]] = numbers[indexes[kept]]
        self.numbers.append(padded)

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows, and that of the texts in each."""
        return self.numbers.shape

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Array) -> Array:
        return self._as_bytes[self._mapped[rows]]

    @functools.cached_property
    def _mapped(self) -> Array:
        return self.numbers.mapped()

    @functools.cached_property
    def _as_bytes(self) -> Array:
        return np.array([text.encode() for text in self._known], object)


class RawTableSource(TableSource):
    """A table whose features are its own columns, as a canned Estimator takes them."""

    fits_features = False

    def __init__(
        self,
        tables: list[Table],
        paths: list[str],
        name: str,
        settings: Settings,
        like: FittedState | None,
    ) -> None:
        super().__init__(tables, paths, name, settings, like)
        store: dict[str, Any] = {f"text/{key}": rows for key, rows in self._texts.items()}
        self._store = store | {key: rows for key, rows in self._store.items() if key != "ids"}
        self.id_counts = {}
        self.fitted_itself &= any(label.classes for label in self._schema.labels)

    @override
    def finish(self, columns: Columns) -> Columns:
        schema, numbers = self._schema, columns.pop("numbers", None)
        values = {x.name: columns.pop(f"text/{x.name}") for x in schema.ids}
        if numbers is not None:
            values |= {x.name: numbers[:, i] + x.offset for i, x in enumerate(schema.numeric)}
            values |= {x.name: numbers[:, place] for x, place in schema.vector_places}
        if schema.weight and WEIGHT_KEY in columns:  # For a canned Estimator's `weight_column`.
            columns[schema.weight] = columns[WEIGHT_KEY]
        return columns | self._typed(values)

    @override
    def served(self, specs: Mapping[str, tf.TensorSpec]) -> Serving:
        def features(given: Mapping[str, tf.Tensor]) -> Columns:
            texts = {x.name: self._items(x, given[x.name]) for x in self._schema.ids}
            return self._typed({**given, **texts})

        return export_graph.serving_for(self._schema)._replace(features=features, recipe=[])

    @override
    def _fit(
        self, tables: Sequence[Table], paths: list[str], name: str, settings: Settings
    ) -> tuple[TableEncoder, roles.Roles]:
        if unused := [each for each in _SAID_BY_THE_COLUMNS if getattr(settings, each)]:
            raise UsageError(f"The feature columns replace {flag(unused[0])}. Leave it out.")
        specs, names = settings.feature_columns.raw_specs, tables[0].names
        own = {selection.require(x, names, "a feature column", tables[0].path): x for x in specs}
        stated = roles.assign(names, dataclasses.replace(settings, features=list(own)), name)
        if taken := own.keys() - set(stated.features):
            raise UsageError(f"A feature column names {min(taken)!r}, which is no feature.")
        lists = {own[each] for each in stated.lists}
        for _, first in itertools.islice(blocks_of(tables, list(specs), f"Surveying {name}"), 1):
            lists |= {key for key in specs if cells.is_list(first.columns[key].type)}
            specs |= _crossed_whole_numbers(settings.feature_columns, first)
        ids = [x for x in specs if isinstance(specs[x], tf.io.VarLenFeature)]
        ids = [x for x in ids if not specs[x].dtype.is_floating]
        stated = dataclasses.replace(
            stated,
            features=ids,
            ids={key: _UNUSED_HASH_SIZE for key in ids if key not in lists},
            lists={key: _UNUSED_HASH_SIZE for key in ids if key in lists},
        )
        schema, raw = fitting.fit(tables, paths, stated, settings, name), {}
        for key, spec in specs.items():
            shape = list(getattr(spec, "shape", ()))
            default = getattr(spec, "default_value", 0)  # A weight that is missing counts as 0.
            if key not in ids and key in lists and not shape:
                shape = [settings.sequence_length or _USUAL_LONGEST_LIST]
                schema.vectors.append(Vector(key, shape[0], is_padded=True))
            elif math.prod(shape) > 1:
                schema.vectors.append(Vector(key, math.prod(shape), is_padded=False))
            elif key not in ids:
                schema.numeric.append(Numeric(key))
            default = None if default is None else np.asarray(default).tolist()
            raw[key] = Raw(spec.dtype.name, shape, default)
        return RawTableEncoder(schema, raw), stated

    @override
    def _chunks(
        self, encoder: TableEncoder, converter: Converter, findings: Findings, name: str
    ) -> Iterator[Chunk]:
        if not isinstance(encoder, RawTableEncoder):
            raise UsageError("The run began without feature columns. Give a new --model-dir.")
        self._raw, schema = encoder.raw, encoder.schema
        self._texts = {column.name: _Texts(column.length) for column in schema.ids}
        for chunk in converter.chunks(findings, name, check=lambda x: self._problems(schema, x)):
            self._refuse_missing_numbers(schema, chunk)
            for column in schema.ids:
                values, count = chunk.columns[column.name], len(chunk.places)
                if self._is_plain_text(column):
                    items = *cells.distinct(cells.as_text(values)), np.arange(count)
                else:
                    items = id_cells.in_column(values, column.separators)
                self._texts[column.name].add(*items, count)
            yield chunk

    @override
    def _fingerprinted(self) -> list[Array]:
        return [
            *super()._fingerprinted(),
            *(each.numbers.mapped() for each in self._texts.values()),
        ]

    def _is_plain_text(self, column: Ids) -> bool:
        return not column.separator and self._raw[column.name].dtype == "string"

    def _problems(self, schema: Schema, block: Block) -> dict[int, str]:
        """Returns the rows that have something else where a feature column takes whole numbers."""
        problems = {}
        for column in schema.ids:
            if self._raw[column.name].dtype == "string":
                continue
            values = block.columns[column.name]
            texts, indexes, rows = id_cells.in_column(values, column.separators)
            is_wrong = ~cells.as_numpy(pc.match_substring_regex(texts, _WHOLE_OR_EMPTY))[indexes]
            for row, index in zip(rows[is_wrong].tolist(), indexes[is_wrong], strict=True):
                found = f"{column.name!r} is {texts[index].as_py()[:60]!r}"
                problems[row] = f"{found}, and its feature column takes whole numbers."
        return problems

    def _refuse_missing_numbers(self, schema: Schema, chunk: Chunk) -> None:
        names = [x.name for x in schema.numeric]
        names += [x.name for x in schema.vectors for _ in range(x.size)]
        needed = np.array([self._raw[name].default is None for name in names], bool)
        for row, place in np.argwhere(np.isnan(chunk.numbers) & needed)[:1]:
            raise UsageError(
                f"{chunk.table.place(chunk.places[row])}: {names[place]!r} is missing. Fill it in, "
                "or give its numeric_column a default_value."
            )

    def _items(self, column: Ids, texts: tf.Tensor) -> tf.Tensor:
        """Does in an export what `_chunks` does to a column of text."""
        if self._is_plain_text(column):
            return tf.strings.regex_replace(texts, id_cells.SPACES, "")[:, None]
        items = id_cells.in_graph(texts, column.separators)
        return items.to_tensor(shape=[None, column.length]) if column.separator else items[:, None]

    def _typed(self, values: Mapping[str, tf.Tensor]) -> Columns:
        """Gives each column its type and shape, and each list a mask. "" and -1 are missing."""
        lists = [column.name for column in self._schema.ids if column.separator]
        typed = {mask_name(x): tf.cast(tf.not_equal(values[x], ""), tf.float32) for x in lists}
        for name, (dtype, shape, default) in self._raw.items():
            value = values[name]
            if value.dtype == tf.string and dtype != "string":
                value = tf.strings.to_number(tf.where(tf.equal(value, ""), "-1", value), tf.int64)
            elif value.dtype != tf.string:
                value = tf.reshape(tf.cast(value, tf.float32), [-1, *(shape or [1])])
                if default is not None:
                    value = tf.where(tf.math.is_nan(value), np.float32(default), value)
            typed[name] = tf.cast(value, dtype)
        return typed


def _crossed_whole_numbers(columns: FeatureColumns, first: Block) -> dict[str, Any]:
    """Returns int64 specs for the raw columns of crosses, where the first cells are whole numbers.

    A cross states no type, and this is the one that TensorFlow's readers of CSV files would give.
    """
    specs = {}
    for key in columns.crossed_keys:
        stated = columns.stated_specs.get(key)
        texts, _ = cells.distinct(cells.as_text(first.columns[key]))
        if not pc.all(pc.match_substring_regex(texts, _PLAINLY_WHOLE)).as_py():
            continue
        if stated is None:
            specs[key] = tf.io.VarLenFeature(tf.int64)
        elif stated.dtype.is_floating:
            specs[key] = stated._replace(dtype=tf.int64)
    return specs
