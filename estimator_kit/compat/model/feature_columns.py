"""Reads `tf.feature_column`s, and splits their work between the input and the device.

TensorFlow makes only the functions that create a column public, and not its class. The input's part
is the column's own code, so that every hash, lookup and cross gives a canned Estimator's ids.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import tensorflow as tf
from tensorflow.python.feature_column import feature_column as old
from tensorflow.python.feature_column import feature_column_v2 as new

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import COLUMN_PREFIX, LOSS_KEYS
from estimator_kit.contract.wording import listing

INPUT_LAYER = "dnn/input_from_feature_columns/input_layer"

_CATEGORICAL = (new.CategoricalColumn, old._CategoricalColumn)
_DENSE = (new.DenseColumn, old._DenseColumn)
_SEQUENCES = (new.SequenceCategoricalColumn, old._SequenceCategoricalColumn)
_CROSSES = (new.CrossedColumn, old._CrossedColumn)
_BUCKETS = (new.BucketizedColumn, old._BucketizedColumn)
_INDICATORS = (new.IndicatorColumn, old._IndicatorColumn)
_PARTS = ("linear", "dnn")


class Table(NamedTuple):
    """The settings of an embedding column's table."""

    shared_name: str | None
    """The variable's full name, if several columns share it."""
    dimension: int
    initializer: Any
    trainable: bool
    checkpoint: str | None
    name_in_checkpoint: str | None


class FeatureColumns(NamedTuple):
    """The columns of a model's linear part and of its hidden layers, each in order of name."""

    linear: tuple[Any, ...]
    dnn: tuple[Any, ...]

    @classmethod
    def parse(cls, given: Any) -> "FeatureColumns":
        """Takes a list, a `(linear, dnn)` pair of lists, or a dict with those two keys.

        Of one list, the categorical columns are linear and the others are for the hidden layers.
        """
        if isinstance(given, Mapping) and set(given) <= set(_PARTS):
            given = tuple(given.get(part) or () for part in _PARTS)
        items = list(given) if isinstance(given, Iterable) and not _is_column(given) else [given]
        is_pair = len(items) == 2 and all(isinstance(x, list | tuple | set) for x in items)
        if not is_pair or any(map(_is_column, items)):
            items = [
                [x for x in items if is_categorical(x)],
                [x for x in items if not is_categorical(x)],
            ]
        linear, dnn = (_checked(part) for part in items)
        if not linear and not dnn:
            raise UsageError("There are no feature columns. Give at least one.")
        if unfit := [x.name for x in dnn if not isinstance(x, _DENSE)]:
            raise UsageError(
                f"Hidden layers cannot take the categorical {listing(unfit)}. Wrap it in an "
                "embedding_column or an indicator_column."
            )
        return cls(linear, dnn)

    @property
    def raw_specs(self) -> dict[str, Any]:
        """How to parse each raw feature. A cross takes text, unless another column differs."""
        return dict.fromkeys(self.crossed_keys, tf.io.VarLenFeature(tf.string)) | self.stated_specs

    @property
    def crossed_keys(self) -> list[str]:
        """The raw features that a cross takes. It takes text and whole numbers, to other ids."""
        crosses = (x for x in _with_parents([*self.linear, *self.dnn]) if isinstance(x, _CROSSES))
        return [key for cross in crosses for key in cross.keys if isinstance(key, str)]

    @property
    def stated_specs(self) -> dict[str, Any]:
        """How to parse each raw feature whose type a column states."""
        specs: dict[str, Any] = {}
        for column in _with_parents([*self.linear, *self.dnn]):
            if hasattr(column, "weight_feature_key"):
                specs[column.weight_feature_key] = tf.io.VarLenFeature(column.dtype)
            elif not _parents(column) and not isinstance(column, _CROSSES):
                specs |= (
                    column.parse_example_spec if _is_new(column) else column._parse_example_spec
                )
        return specs

    def unpadded(self, features: Mapping[str, Any]) -> dict[str, Any]:
        """Makes each list that has a `NAME_mask` sparse, or a cross would take its padding."""
        found = dict(features)
        for name, spec in self.raw_specs.items():
            mask = (
                found.pop(f"{name}_mask", None) if isinstance(spec, tf.io.VarLenFeature) else None
            )
            if mask is not None:
                places, shape = tf.where(mask > 0), tf.shape(mask, tf.int64)
                found[name] = tf.SparseTensor(places, tf.gather_nd(found[name], places), shape)
        return found

    def transformed(self, features: Any, length: int | None = None) -> dict[str, Any]:
        """Returns numbers and padded ids in place of the raw features, and keeps those of the loss.

        Ids whose count the raw shapes do not tell are padded to `length`, or else to the batch's
        longest. Features that have been transformed already stay as they are.
        """
        named = features if isinstance(features, Mapping) else {}
        if any(str(name).startswith(COLUMN_PREFIX) for name in named):
            return dict(named)
        if absent := [name for name in self.raw_specs if name not in named]:
            raise UsageError(
                f"The feature columns need {listing(absent)}, but the features are "
                f"{listing(named) or 'one tensor'}. Give a dict that has them."
            )
        unpadded = self.unpadded(named)
        raw = {name: _for_columns(unpadded[name]) for name in self.raw_specs}
        leaves = [_leaf(x) for x in (*self.linear, *self.dnn)]
        are_new = all(map(_is_new, leaves))
        cache = new.FeatureTransformationCache(raw) if are_new else old._LazyBuilder(raw)
        sizes = (x.shape[0] for x in named.values() if tf.is_tensor(x) and x.shape.rank)
        batch_size = next(filter(None, sizes), None)
        found = {name: named[name] for name in LOSS_KEYS if name in named}
        for column in {x.name: x for x in leaves}.values():
            key = COLUMN_PREFIX + column.name
            if is_categorical(column):
                get = column.get_sparse_tensors if are_new else column._get_sparse_tensors
                shape = [batch_size, _most_ids(column, named, length)]
                found[key], found[f"{key}/weights"] = _padded(get(cache, None), shape, column.name)
            else:
                get = column.get_dense_tensor if are_new else column._get_dense_tensor
                numbers = tf.reshape(get(cache, None), [-1, width(column)])
                found[key] = tf.ensure_shape(numbers, [batch_size, None])
        return found


def is_categorical(column: Any) -> bool:
    """Returns whether a column gives ids, as a bucketized one does too."""
    return isinstance(column, _CATEGORICAL)


def is_one_hot(column: Any) -> bool:
    """Returns whether hidden layers get a column's ids as counts."""
    return isinstance(column, (*_INDICATORS, *_BUCKETS))


def id_count(column: Any) -> int:
    """Returns how many different ids a column has, or the one that it wraps."""
    leaf = _leaf(column)
    return leaf.num_buckets if _is_new(leaf) else leaf._num_buckets


def width(column: Any) -> int:
    """Returns how many numbers a dense column gives for an example."""
    return (column.variable_shape if _is_new(column) else column._variable_shape).num_elements()


def values_of(column: Any, transformed: Mapping[str, tf.Tensor]) -> tuple[tf.Tensor, Any]:
    """Returns a column's numbers and None, or its ids and their weights. Padding weighs 0."""
    key = COLUMN_PREFIX + _leaf(column).name
    return transformed[key], transformed.get(f"{key}/weights")


def scope_name(column: Any) -> str:
    """Returns the column's part of its variables' names."""
    return re.sub(r"[^A-Za-z0-9_.\-]", "_", column.name)


def table_of(column: Any) -> Table | None:
    """Returns the settings of an embedding column's table, or None for any other column."""
    if maker := getattr(column, "shared_embedding_column_creator", None):
        loaded = maker._ckpt_to_load_from, maker._tensor_name_in_ckpt
        return Table(maker._name, maker.dimension, maker._initializer, maker._trainable, *loaded)
    if not hasattr(column, "combiner"):
        return None
    shared = getattr(column, "shared_embedding_collection_name", None)
    return Table(
        f"{INPUT_LAYER}/{shared}/embedding_weights" if shared else None,
        column.dimension,
        column.initializer,
        column.trainable,
        column.ckpt_to_load_from,
        column.tensor_name_in_ckpt,
    )


def _is_column(value: Any) -> bool:
    return isinstance(value, (*_CATEGORICAL, *_DENSE))


def _is_new(column: Any) -> bool:
    return getattr(column, "_is_v2_column", False)


def _checked(columns: Iterable[Any]) -> tuple[Any, ...]:
    for column in columns:
        if not _is_column(column):
            raise UsageError(
                f"{column!r:.80} is no feature column. Give a list of tf.feature_column's."
            )
        if isinstance(_leaf(column), _SEQUENCES):
            raise UsageError(
                f"{column.name!r} is a sequence column. Use it in a network of your own."
            )
    names = [column.name for column in columns]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise UsageError(f"Two feature columns are named {listing(repeated)}. Give only one.")
    return tuple(sorted(columns, key=lambda column: column.name))


def _leaf(column: Any) -> Any:
    """Returns the part of a column that runs in the input: all but an embedding or an indicator."""
    return column if is_categorical(column) else getattr(column, "categorical_column", column)


def _parents(column: Any) -> list[Any]:
    if isinstance(column, _CROSSES):
        return [key for key in column.keys if not isinstance(key, str)]
    names = ("categorical_column", "source_column")
    return [getattr(column, name) for name in names if hasattr(column, name)]


def _with_parents(columns: Iterable[Any]) -> Iterator[Any]:
    for column in columns:
        yield column
        yield from _with_parents(_parents(column))


def _for_columns(feature: Any) -> Any:
    return feature.to_sparse() if isinstance(feature, tf.RaggedTensor) else feature


def _most_ids(column: Any, features: Mapping[str, Any], length: int | None) -> int | None:
    """Returns how many ids an example can have in a categorical column, or in a raw feature."""
    if isinstance(column, str):
        shape = features[column].shape
        return (shape[1:].num_elements() if shape.rank else None) or length
    if isinstance(column, _BUCKETS):
        return math.prod(column.source_column.shape)
    parts = column.keys if isinstance(column, _CROSSES) else _parents(column) or [column.key]
    counts = [_most_ids(part, features, length) for part in parts]
    return math.prod(filter(None, counts)) if all(counts) else None


def _padded(pair: Any, shape: list[int | None], name: str) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns a row of ids and one of weights for each example. An unknown id weighs nothing."""
    ids, weights = pair
    rows = tf.RaggedTensor.from_value_rowids(
        ids.values, ids.indices[:, 0], ids.dense_shape[0], validate=False
    )
    factors = tf.cast(ids.values >= 0, tf.float32)
    if weights is not None:
        factors *= tf.cast(weights.values, tf.float32)
    checks = []
    if shape[1]:
        longest = tf.reduce_max(rows.row_lengths())
        problem = [
            f"An example has more values for {name!r} than --sequence-length allows:",
            longest,
        ]
        checks.append(tf.Assert(longest <= shape[1], problem))
    with tf.control_dependencies(checks):
        values = tf.cast(tf.maximum(ids.values, 0), tf.int32), factors
        dense = (rows.with_values(x).to_tensor(shape=[None, shape[1]]) for x in values)
        padded_ids, padded_weights = (tf.ensure_shape(x, shape) for x in dense)
    return padded_ids, padded_weights
