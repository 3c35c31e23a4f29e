"""What the export of a table's model takes, and its graph from those raw columns."""

import functools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf

from estimator_kit.contract.keys import ID_PREFIX
from estimator_kit.contract.serving import Serving
from input_fns.base import hashing
from input_fns.base.data_source import Columns
from input_fns.sources.tables import features, id_cells
from input_fns.sources.tables.schema import Categorical, Ids, Schema

_MATRIX = (
    "`inputs` has a number for each of `columns`. With `mean` it is (value - mean) / deviation, or "
    "0 if the value is missing. With `is_missing` it is 1 if the value is missing, and else 0. "
    "With `equals` it is 1 if the text is that, less any spaces around it, and else 0."
)
_BUCKETS = "Count the `boundaries` at or below the value. A missing value gets `size` - 1."
_IDS = (
    "Take the text less any spaces around it, and a whole number less any `.0`. Its id is its "
    "place in `values`, from 1, or else 0. Without `values` it is FarmHash's Fingerprint64 of it, "
    "modulo `size`. With a `separator`, split the text first, there or else as its brackets show. "
    "Leave out empty items, and pad with 0 or cut to `length`. `FEATURE_mask` is 1 "
    "for each item, and 0 for padding."
)
_CROSS = (
    "Take each column's id. That of a one-hot column is the place of its 1, from 1, or else 0. "
    "Start from 0. If the product of `sizes` is at most `size`, multiply by each column's size and "
    f"add its id. Otherwise add each id and 1, and multiply by {features.CROSS_FACTOR} modulo "
    f"{features.CROSS_MODULUS}. End with the remainder by `size`."
)


def serving_for(schema: Schema) -> Serving:
    """Returns the export's inputs, one for each raw column, and their way to the features."""
    dtypes = dict.fromkeys(schema.features, tf.string)
    dtypes |= {x.name: tf.float64 if x.is_precise else tf.float32 for x in schema.numeric}
    specs = {name: tf.TensorSpec([None], dtype) for name, dtype in dtypes.items()}
    parse = functools.partial(_from_examples, dtypes)
    return Serving(specs, functools.partial(_encoded, schema), parse, None, list(_recipe(schema)))


def _from_examples(dtypes: Mapping[str, tf.DType], examples: tf.Tensor) -> Columns:
    """Parses serialized Examples into the raw columns.

    A column that is left out counts as missing. An Example holds a float64 only as text.
    """
    missing = {tf.string: "", tf.float32: math.nan, tf.float64: "nan"}
    parsers = {
        name: tf.io.FixedLenFeature([], x if x == tf.float32 else tf.string, missing[x])
        for name, x in dtypes.items()
    }
    # Outside a function, each walk through the graph would take the square of the columns.
    parse = tf.function(lambda x: tf.io.parse_example(x, parsers), autograph=False)
    return {
        name: tf.strings.to_number(x, tf.float64) if dtypes[name] == tf.float64 else x
        for name, x in parse(examples).items()
    }


def _encoded(schema: Schema, raw: Mapping[str, tf.Tensor]) -> Columns:
    """Turns the raw columns into the model's features."""
    numbers = [
        tf.cast(raw[x.name] - x.offset, tf.float32) if x.is_precise else raw[x.name]
        for x in schema.numeric
    ]
    ids = [_ids(column, raw[column.name]) for column in schema.ids]
    if columns := schema.categorical:
        ids.insert(0, _category_ids(columns, raw))
    return features.model_features(
        schema, tf.stack(numbers, 1) if numbers else None, tf.concat(ids, 1) if ids else None
    )


def _category_ids(columns: list[Categorical], raw: Mapping[str, tf.Tensor]) -> tf.Tensor:
    """Returns each value's place in its column's vocabulary, or -1.

    One lookup serves all columns, as each value gets its column's number in front.
    """
    texts = tf.stack([raw[x.name] for x in columns], 1)
    texts = tf.strings.regex_replace(texts, id_cells.SPACES, "")
    known = [f"{index} {value}" for index, x in enumerate(columns) for value in x.values]
    places = features.numbered_within([len(x.values) for x in columns])
    prefixes = tf.constant([f"{index} " for index in range(len(columns))])
    return hashing.Lookup(known, places, unknown=-1).in_graph(prefixes + texts)


def _ids(column: Ids, texts: tf.Tensor) -> tf.Tensor:
    """Returns a row of ids for each cell, padded with -1."""

    def numbered(items: tf.Tensor) -> tf.Tensor:
        if column.values is None:
            return tf.cast(tf.strings.to_hash_bucket_fast(items, column.size), tf.int32)
        return hashing.id_lookup(column.values).in_graph(items)

    lists = id_cells.in_graph(texts, column.separator)
    if not column.separator:
        return numbered(lists)[:, None]
    padded = lists.with_values(numbered(lists.values)).to_tensor(
        np.int32(-1), shape=[None, column.length]
    )
    return tf.ensure_shape(padded, [None, column.length])


def _recipe(schema: Schema) -> Iterator[dict[str, Any]]:
    """Yields the steps by which another program can do what this graph does."""
    sizes, counts = schema.sizes, schema.id_counts

    def step(name: str, does: str, key: str, **settings: Any) -> dict[str, Any]:
        return {"step": name, "does": does, "feature": key, "size": counts[key], **settings}

    matrix = [
        *({"column": x.name, "mean": x.mean, "deviation": x.deviation} for x in schema.numeric),
        *({"column": x.name, "is_missing": True} for x in schema.numeric if x.has_missing),
        *({"column": x.name, "equals": value} for x in schema.categorical for value in x.values),
    ]
    if matrix:
        yield {"step": "table", "does": _MATRIX, "columns": matrix}
    for number in schema.numeric:
        if number.boundaries is not None:
            key = ID_PREFIX + number.name
            yield step("buckets", _BUCKETS, key, column=number.name, boundaries=number.boundaries)
    for ids in schema.ids:
        of_a_list = {"separator": ids.separator, "length": ids.length} if ids.separator else {}
        yield step(
            "ids", _IDS, ID_PREFIX + ids.name, column=ids.name, values=ids.values, **of_a_list
        )
    for cross in schema.crosses:
        yield step(
            "cross",
            _CROSS,
            cross.key,
            columns=cross.columns,
            sizes=[sizes[x] for x in cross.columns],
        )
