"""Where examples come from."""

import os
from typing import Any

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
    features, labels = data if isinstance(data, tuple) and len(data) == 2 else (data, None)
    return ArraySource(features, labels, name="arrays")
