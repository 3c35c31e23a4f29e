"""Static shapes for datasets that users batch themselves."""

from typing import Any

import tensorflow as tf

from estimator_kit.contract.infeed import check_infeed


def set_static_shapes(dataset: tf.data.Dataset, batch_size: int) -> tf.data.Dataset:
    """Fixes the first dimension of every tensor in a batched dataset.

    A batch of another size fails when it is read, so repeat the data or drop the remainder.

    Raises:
        UsageError: another dimension is unknown, or a TPU cannot take one of the dtypes.
    """

    def fix(tensor: Any) -> Any:
        if not isinstance(tensor, tf.Tensor) or tensor.shape.rank is None:
            return tensor
        return tf.ensure_shape(tensor, [batch_size, *tensor.shape[1:]])

    @tf.autograph.experimental.do_not_convert
    def fix_all(*element: Any) -> Any:
        return tf.nest.map_structure(fix, element if len(element) > 1 else element[0])

    dataset = dataset.map(fix_all)
    spec = dataset.element_spec
    check_infeed(*(spec if isinstance(spec, tuple) and len(spec) == 2 else (spec, None)))
    return dataset
