"""Brings variable-length values to one length, with a mask."""

from collections.abc import Iterable

import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import LABEL_MASK_KEY
from input_fns.base.data_source import LABELS, Columns


def mask_name(key: str) -> str:
    """Returns the name of the mask that goes with a padded column."""
    return LABEL_MASK_KEY if key == LABELS else f"{key}_mask"


def check_mask_names(padded: Iterable[str], keys: Iterable[str], source: str) -> None:
    """Raises UsageError if a feature has the name of a padded column's mask."""
    clashes = set(map(mask_name, padded)).intersection(keys)
    if clashes:
        taken = min(clashes)
        raise UsageError(
            f"{source} has a feature {taken!r}, the name that padding gives to a mask. "
            f"Give --ignore-features={taken}."
        )


def padded_example(key: str, values: tf.Tensor, length: int) -> Columns:
    """Returns one example's values, cut or padded to `length`, and their mask."""
    kept = values[:length]
    count = tf.shape(kept)[0]
    other_axes = [[0, 0] for _ in range(kept.shape.rank - 1)]
    filled = tf.pad(kept, [[0, length - count], *other_axes])
    return {
        key: tf.ensure_shape(filled, [length, *values.shape[1:]]),
        mask_name(key): tf.sequence_mask(count, length, tf.float32),
    }


def padded_batch(key: str, rows: tf.RaggedTensor, length: int, batch_size: int | None) -> Columns:
    """Returns a batch's ragged rows, cut or padded to `length`, and their mask."""
    shape = [batch_size, length]
    return {
        key: tf.ensure_shape(rows.to_tensor(shape=[None, length]), shape),
        mask_name(key): tf.ensure_shape(
            tf.sequence_mask(rows.row_lengths(), length, tf.float32), shape
        ),
    }
