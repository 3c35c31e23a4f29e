"""Replayed batches keep the structure of the script's input."""

import pytest
import tensorflow.compat.v1 as tf

from estimator_kit.compat.compare import batches


@pytest.mark.usefixtures("graph")
def test_features_in_a_tuple_do_not_pass_for_features_and_labels():
    made = tf.data.Dataset.from_tensors((([1], [2]), [3]))
    recorded = {"features/0": [1], "features/1": [2], "labels": [3]}
    features, _ = batches.replay(made, [recorded], with_labels=False, context=None).element_spec
    assert len(features) == 2
