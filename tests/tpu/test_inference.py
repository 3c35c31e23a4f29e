"""Exports with a graph for the TPU, against NumPy."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from tensorflow.python.tpu import tpu_estimator

from estimator_kit import Predictor
from tests import support
from tests.support import stock_estimator, tpu
from tests.tpu.test_estimator import PLAIN, X, input_fn, numpy_two_layers, two_layers


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    model_dir = tmp_path_factory.mktemp("trained")
    stock_estimator(PLAIN, model_dir, "cpu").train(input_fn, max_steps=2)
    return model_dir


def whole_model(x):
    y = two_layers(x)
    y = tf.cond(tf.size(y) > 0, lambda: y, lambda: -y)
    return y, tf.tpu.outside_compilation(lambda rows: tf.as_string(rows > 0), y)


def batched_part(x):
    (y,) = tf.nest.flatten(tpu_estimator.inference_on_tpu(two_layers, [x], 1, 8, 100))
    return y, tf.as_string(y > 0)


def export(trained, folder, network, **settings):
    def model_fn(features, mode, params):
        y, sign = network(features["x"])
        outputs = {"serving_default": tf.estimator.export.PredictOutput({"y": y, "sign": sign})}
        return tpu.TPUEstimatorSpec(mode, {"y": y}, export_outputs=outputs)

    def serving():
        inputs = {"x": tf.placeholder(tf.float32, [None, 5])}
        return tf.estimator.export.ServingInputReceiver(inputs, inputs)

    version = 1 if network is whole_model else 2
    settings |= {"train_batch_size": 8, "export_saved_model_api_version": version}
    estimator = tpu.TPUEstimator(model_fn, str(trained), tpu.RunConfig(), **settings)
    return estimator.export_saved_model(str(folder), serving)


def assert_right(found, trained):
    expected = numpy_two_layers(support.checkpoint(trained), X[:4])
    np.testing.assert_allclose(found["y"], expected, atol=1e-6)
    assert (np.array(found["sign"], "S") == np.where(expected > 0, b"true", b"false")).all()


def test_a_session_serves_the_tpus_graph(trained, tmp_path, control_flow, on):
    path = export(trained, tmp_path, whole_model)
    with tf.Graph().as_default() as graph, tf.Session(on(2)) as session:
        signature = tf.saved_model.load(session, ["serve", "tpu"], path).signature_def[
            "serving_default"
        ]
        assert "TPUPartitionedCall" in {op.type for op in graph.get_operations()}
        session.run(tf.tpu.initialize_system())
        fetches = {name: each.name for name, each in signature.outputs.items()}
        assert_right(session.run(fetches, {signature.inputs["x"].name: X[:4]}), trained)


@pytest.mark.parametrize("network", [whole_model, batched_part])
def test_the_predictor_needs_no_graph_for_a_cpu(trained, tmp_path, network):
    path = export(trained, tmp_path, network, export_to_cpu=False)
    assert_right(Predictor(path)({"x": X[:4]}), trained)
