"""What the export of a table's model takes, and its graph from those raw columns."""

import collections
import functools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from estimator_kit.contract.keys import ID_PREFIX
from estimator_kit.contract.serving import Serving
from input_fns.base import hashing
from input_fns.base.data_source import Columns
from input_fns.sources.tables import features, id_cells
from input_fns.sources.tables.parsing import examples, iso_dates, spellings
from input_fns.sources.tables.schema import Categorical, Date, Ids, Schema

_MATRIX = (
    "`inputs` has a number for each of `columns`. With `mean` it is (value - mean) / deviation, or "
    "0 if the value is missing. With `is_missing` it is 1 if the value is missing, and else 0. "
    "With `equals` it is 1 if the text is that, less any spaces around it, and else 0."
)
_OF_SPELLINGS = " The texts in `also` count as that of `equals`."
_OF_DATES = (
    " The value of a column with `limits` is its seconds since 1970 in UTC, brought within those. "
    "With `sine` or `cosine` it is that of 2 pi seconds / that period, or 0 for a missing date."
)
_OF_VECTORS = (
    " With `item`, the value is that place of the column's list, from 0. With `share_missing` it "
    "is the share of that many places that are missing."
)
_BUCKETS = "Count the `boundaries` at or below the value. A missing value gets `size` - 1."
_IDS = (
    "Take the text less any spaces around it, and a whole number less any `.0`. Its id is its "
    "place in `values`, from 1, or else 0. Without `values` it is FarmHash's Fingerprint64 of it, "
    "modulo `size`. With a `separator`, split the text first, there or else as its brackets show. "
    "Leave out empty items, and pad with 0 or cut to `length`. `FEATURE_mask` is 1 "
    "for each item, and 0 for padding."
)
_OF_SEPARATORS = " With `separators`, split at the first of those that the text has."
_NOTES = {"limits": _OF_DATES, "item": _OF_VECTORS, "also": _OF_SPELLINGS}
"""What `_MATRIX` goes on to say if a column has such a key."""
_CROSS = (
    "Take each column's id. That of a one-hot column is the place of its 1, from 1, or else 0. "
    "Start from 0. If the product of `sizes` is at most `size`, multiply by each column's size and "
    f"add its id. Otherwise add each id and 1, and multiply by {features.CROSS_FACTOR} modulo "
    f"{features.CROSS_MODULUS}. End with the remainder by `size`."
)


def serving_for(schema: Schema) -> Serving:
    """Returns the export's inputs, one for each raw column, and their way to the features."""
    dtypes = dict.fromkeys(schema.features, tf.string)
    for column in schema.numeric:
        if not isinstance(column, Date):
            dtypes[column.name] = tf.float64 if column.is_precise else tf.float32
    specs = {name: tf.TensorSpec([None], dtype) for name, dtype in dtypes.items()}
    specs |= {x.name: tf.TensorSpec([None, x.size], tf.float32) for x in schema.vectors}
    parse = functools.partial(_from_examples, schema)
    return Serving(specs, functools.partial(_encoded, schema), parse, None, list(_recipe(schema)))


def _from_examples(schema: Schema, serialized: tf.Tensor) -> Columns:
    # Outside a function, each walk through the graph would take the square of the columns.
    return tf.function(lambda x: examples.columns_in(schema, x), autograph=False)(serialized)


def _encoded(schema: Schema, raw: Mapping[str, tf.Tensor]) -> Columns:
    """Turns the raw columns into the model's features."""
    raw = {**raw, **{x.name: iso_dates.seconds(raw[x.name], x.name) for x in schema.dates}}
    numbers = [
        tf.cast(raw[x.name] - x.offset, tf.float32) if x.is_precise else raw[x.name]
        for x in schema.numeric
    ]
    numbers = [tf.stack(numbers, 1)] if numbers else []
    numbers += [raw[x.name] for x in schema.vectors]
    ids = [_ids(column, raw[column.name]) for column in schema.ids]
    if columns := schema.categorical:
        ids.insert(0, _category_ids(columns, raw))
    return features.model_features(
        schema, tf.concat(numbers, 1) if numbers else None, tf.concat(ids, 1) if ids else None
    )


def _category_ids(columns: list[Categorical], raw: Mapping[str, tf.Tensor]) -> tf.Tensor:
    """Returns each value's place in its column's vocabulary, or -1.

    One lookup serves all columns, as each value gets its column's number in front.
    """
    texts = tf.stack([raw[x.name] for x in columns], 1)
    texts = tf.strings.regex_replace(texts, id_cells.SPACES, "")
    known: dict[str, int] = {}
    for index, column in enumerate(columns):
        places = {value: place for place, value in enumerate(column.values)}
        places |= spellings.others(column.values)
        known |= {f"{index} {value}": place for value, place in places.items()}
    prefixes = tf.constant([f"{index} " for index in range(len(columns))])
    lookup = hashing.Lookup(list(known), list(known.values()), unknown=-1)
    return lookup.in_graph(prefixes + texts)


def _ids(column: Ids, texts: tf.Tensor) -> tf.Tensor:
    """Returns a row of ids for each cell, padded with -1."""

    def numbered(items: tf.Tensor) -> tf.Tensor:
        if column.values is None:
            return tf.cast(tf.strings.to_hash_bucket_fast(items, column.size), tf.int32)
        return hashing.id_lookup(column.values).in_graph(items)

    lists = id_cells.in_graph(texts, column.separators)
    if not column.separator:
        return numbered(lists)[:, None]
    padded = lists.with_values(numbered(lists.values)).to_tensor(
        np.int32(-1), shape=[None, column.length]
    )
    return tf.ensure_shape(padded, [None, column.length])


def _matrix_columns(schema: Schema) -> Iterator[dict[str, Any]]:
    """Yields the recipe's entry for each column of `inputs`."""
    for number in schema.numeric:
        limits = {"limits": number.limits} if isinstance(number, Date) else {}
        yield {"column": number.name, "mean": number.mean, "deviation": number.deviation, **limits}
    yield from ({"column": x.name, "is_missing": True} for x in schema.numeric if x.has_missing)
    for date in schema.dates:
        for wave in ("sine", "cosine"):
            yield from ({"column": date.name, wave: period} for period in date.periods)
    for vector in schema.vectors:
        for item, (mean, deviation) in enumerate(zip(vector.means, vector.deviations, strict=True)):
            yield {"column": vector.name, "item": item, "mean": mean, "deviation": deviation}
        if vector.has_missing:
            yield {"column": vector.name, "share_missing": vector.size}
    for category in schema.categorical:
        also = collections.defaultdict(list)
        for spelling, place in spellings.others(category.values).items():
            also[place].append(spelling)
        for place, value in enumerate(category.values):
            others = {"also": also[place]} if place in also else {}
            yield {"column": category.name, "equals": value, **others}


def _recipe(schema: Schema) -> Iterator[dict[str, Any]]:
    """Yields the steps by which another program can do what this graph does."""
    sizes, counts = schema.sizes, schema.id_counts

    def step(name: str, does: str, key: str, **settings: Any) -> dict[str, Any]:
        return {"step": name, "does": does, "feature": key, "size": counts[key], **settings}

    if matrix := list(_matrix_columns(schema)):
        keys = {key for column in matrix for key in column}
        does = _MATRIX + "".join(note for key, note in _NOTES.items() if key in keys)
        yield {"step": "table", "does": does, "columns": matrix}
    for number in schema.numeric:
        if number.boundaries is not None:
            key = ID_PREFIX + number.name
            yield step("buckets", _BUCKETS, key, column=number.name, boundaries=number.boundaries)
    for ids in schema.ids:
        of_a_list: dict[str, Any] = (
            {"separator": ids.separator, "length": ids.length} if ids.separator else {}
        )
        does = _IDS
        if ids.other_separators:
            does, of_a_list["separators"] = _IDS + _OF_SEPARATORS, list(ids.separators)
        yield step(
            "ids", does, ID_PREFIX + ids.name, column=ids.name, values=ids.values, **of_a_list
        )
    for cross in schema.crosses:
        yield step(
            "cross",
            _CROSS,
            cross.key,
            columns=cross.columns,
            sizes=[sizes[x] for x in cross.columns],
        )
