"""Sorts a table's features into numbers and ids, and embeds the ids."""

import logging
from collections.abc import Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from estimator_kit.contract import infeed
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import CROSS_PREFIX, ID_PREFIX
from estimator_kit.contract.wording import listing
from model_fns.networks.inputs import as_dense, as_floats, presence, without_text
from model_fns.sparse.embeddings import embed

_logger = logging.getLogger(__name__)

_PREFIXES = (ID_PREFIX, CROSS_PREFIX)


class Ids(NamedTuple):
    """One feature of ids, with its mask if it is a padded list, and its table's size in `rows`."""

    name: str
    values: tf.Tensor
    mask: tf.Tensor | None
    rows: int

    def embedded(self, size: int, *, mean: bool, **options: float) -> tf.Tensor:
        """Returns one row an example: the mean or the sum of its ids' rows, or zeros for none."""
        ids = _as_matrix(self.values)
        if self.mask is None:
            found = embed(ids, self.name, self.rows, size, **options)
            return tf.reduce_mean(found, axis=1) if mean else tf.reduce_sum(found, axis=1)
        shares = _as_matrix(tf.cast(self.mask, tf.float32))
        ids = tf.where(tf.equal(shares, 0), tf.zeros_like(ids), ids)
        if mean:
            shares = tf.math.divide_no_nan(shares, tf.reduce_sum(shares, axis=1, keepdims=True))
        found = embed(ids, self.name, self.rows, size, **options)
        return tf.reduce_sum(shares[..., None] * found, axis=1)


def split(
    features: Any, id_counts: Mapping[str, int] | None, dtype: tf.DType
) -> tuple[list[tf.Tensor], list[Ids]]:
    """Returns the features that are numbers, each as a matrix, and those that are ids."""
    given = features if isinstance(features, Mapping) else {}
    if texts := [x for x in id_counts or () if x in given and given[x].dtype == tf.string]:
        raise UsageError(f"The ids in {listing(texts)} are text. Give `feature_columns` for them.")
    features = without_text(features)
    named = features if isinstance(features, Mapping) else {}
    counts = _counts(named, id_counts)
    # `NAME_mask` is the mask of `NAME`, unless it is a feature of ids itself.
    mask_names = {name: f"{name}_mask" for name in counts if f"{name}_mask" not in counts}
    ids = []
    for name in sorted(counts):
        mask = named.get(mask_names[name]) if name in mask_names else None
        if mask is None:
            mask = presence(named[name])
        ids.append(Ids(name, as_dense(named[name]), mask, counts[name]))
    if ids:
        taken = {*counts, *mask_names.values()}
        features = {name: value for name, value in named.items() if name not in taken}
    for name, each in infeed.named_tensors(features, "features"):
        if not each.shape[1:].is_fully_defined():
            raise UsageError(
                f"{name} has the shape {each.shape}, and the network needs the same count of "
                "numbers in every example. State it with tf.ensure_shape, or name ids in id_counts."
            )
    return [_as_matrix(as_floats(each, dtype)) for each in tf.nest.flatten(features)], ids


def _as_matrix(batch: tf.Tensor) -> tf.Tensor:
    """Flattens each example."""
    if (length := batch.shape[1:].num_elements()) is not None:
        return tf.reshape(batch, [-1, length])
    shape = tf.shape(batch)
    return tf.reshape(batch, [shape[0], tf.reduce_prod(shape[1:])])


def embeddings(ids: list[Ids], size: int, dtype: tf.DType) -> list[tf.Tensor]:
    """Returns each feature's mean embedding, as a matrix with a row for each example."""
    with tf.compat.v1.variable_scope("embeddings"):
        return [tf.cast(each.embedded(size, mean=True), dtype) for each in ids]


def _counts(features: Mapping[Any, Any], id_counts: Mapping[str, int] | None) -> dict[str, int]:
    """Returns the `id_counts` of the features that are there, and reports ids without a count."""
    given = id_counts or {}
    # A `preprocess` function may have dropped some of a source's own.
    if absent := [x for x in given if x not in features and not x.startswith(_PREFIXES)]:
        raise UsageError(
            f"id_counts names {listing(absent)}, but the features are "
            f"{listing(features) or 'one tensor'}. Give a dict that has them."
        )
    uncounted = [
        name
        for name, value in features.items()
        if str(name).startswith(_PREFIXES) and name not in given and _is_whole(value)
        if name.removesuffix("_mask") not in given
    ]
    if uncounted and id_counts == {}:  # Records may have features of such names by chance.
        _logger.warning("The data declares no ids, so %s count as numbers.", listing(uncounted))
    elif uncounted:
        raise UsageError(
            f"The network cannot embed {listing(uncounted)} without the number of ids. Give it "
            "functools.partial(network, id_counts=input_fn.id_counts), or a dict of your own."
        )
    return {name: count for name, count in given.items() if name in features}


def _is_whole(value: Any) -> bool:
    return tf.is_tensor(value) and value.dtype.is_integer
