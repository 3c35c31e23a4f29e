"""Static shapes for a dataset that the user has batched."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import input_fns
from estimator_kit import UsageError


class TestSetStaticShapes:
    def test_fixes_the_batch_dimension(self):
        dataset = tf.data.Dataset.from_tensor_slices(({"x": np.ones((6, 2), "f")}, np.arange(6)))
        features, labels = input_fns.set_static_shapes(dataset.batch(3), 3).element_spec
        assert (features["x"].shape, labels.shape) == ([3, 2], [3])

    def test_a_short_batch_fails_when_read(self):
        dataset = input_fns.set_static_shapes(tf.data.Dataset.range(5).batch(3), 3)
        with pytest.raises(tf.errors.InvalidArgumentError):
            list(dataset)

    @pytest.mark.parametrize(
        ("make", "message"),
        [
            (tf.range, r"Dimension 1 of features\['x'\] is unknown"),
            (tf.as_string, r"features\['x'\] has dtype string"),
            (lambda i: tf.cast(i, tf.float64), "has dtype float64"),
            (lambda i: tf.sparse.from_dense([i]), "dense tensors only"),
        ],
    )
    def test_names_what_a_tpu_cannot_take(self, make, message):
        dataset = tf.data.Dataset.range(4).map(lambda i: ({"x": make(i)}, i)).batch(2)
        with pytest.raises(UsageError, match=message):
            input_fns.set_static_shapes(dataset, 2)
