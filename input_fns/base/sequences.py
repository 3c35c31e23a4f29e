"""Brings variable-length values to one length, with a mask."""

from collections.abc import Iterable

import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import LABEL_MASK_KEY
from input_fns.base.data_source import LABELS, Columns


def mask_name(key: str) -> str:
    return LABEL_MASK_KEY if key == LABELS else f"{key}_mask"


def check_mask_names(padded: Iterable[str], keys: Iterable[str], source: str) -> None:
    for taken in set(map(mask_name, padded)).intersection(keys):
        raise UsageError(
            f"{source} has a feature {taken!r}, the name that padding gives to a mask. "
            f"Give --ignore-features={taken}."
        )


def padded_example(key: str, values: tf.Tensor, length: int) -> Columns:
    kept = values[:length]
    count = tf.shape(kept)[0]
    filled = tf.pad(kept, [[0, length - count], *[[0, 0]] * (kept.shape.rank - 1)])
    return {
        key: tf.ensure_shape(filled, [length, *values.shape[1:]]),
        mask_name(key): tf.sequence_mask(count, length, tf.float32),
    }


def padded_batch(key: str, rows: tf.RaggedTensor, length: int, batch_size: int | None) -> Columns:
    shape = [batch_size, length]
    return {
        key: tf.ensure_shape(rows.to_tensor(shape=[None, length]), shape),
        mask_name(key): tf.ensure_shape(
            tf.sequence_mask(rows.row_lengths(), length, tf.float32), shape
        ),
    }
