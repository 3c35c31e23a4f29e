"""Where examples come from."""

import os
from typing import Any

import tensorflow as tf

from estimator_kit.contract import UsageError
from input_fns.sources import idx
from input_fns.sources.arrays import ArraySource


def open_source(data: Any) -> ArraySource:
    """Opens a data set for `input_fn_builder`.

    Args:
        data: the path of an IDX file of images, with its labels beside it; or a tuple
            `(features, labels)`; or features alone. Features are an array or a dict of arrays.

    Raises:
        UsageError: the data is missing, damaged, or of a kind that a TPU cannot take.
    """
    if isinstance(data, ArraySource):
        return data
    if isinstance(data, str | os.PathLike):
        return idx.open_images(os.path.expanduser(data))
    if isinstance(data, tf.data.Dataset):
        raise UsageError(
            "A source is arrays or an IDX file. For a Dataset, write an input_fn that batches it "
            "and calls input_fns.set_static_shapes."
        )
    features, labels = data if isinstance(data, tuple) and len(data) == 2 else (data, None)
    return ArraySource(features, labels, name="arrays")
