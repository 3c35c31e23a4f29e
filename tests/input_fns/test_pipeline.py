"""Preprocessing, caching, and where the data is kept."""

import socket
import subprocess
import sys

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from numpy.testing import assert_allclose, assert_array_equal

import input_fns
import model_fns
from estimator_kit import UsageError
from tests.input_fns.support import RANDOM_PIXELS, drawn, encoded, read, served, write
from tests.support import DEVICES, stock_estimator

NUMBERS = np.arange(6, dtype=np.float32)


def test_preprocess_differs_in_training_and_is_exported():
    def preprocess(x, training):
        if x > 2:  # On a tensor, as `Dataset.map` allows.
            x += 10
        return -x if training else x

    data, expected = (NUMBERS, np.zeros(6, int)), [0, 1, 2, 13, 14, 15]
    assert sorted(-x for x in drawn(data, 3, batch_size=2, preprocess=preprocess)) == expected
    assert_array_equal(read(data, preprocess)["inputs"], expected)
    assert_array_equal(served(data, preprocess, inputs=NUMBERS)["inputs"], expected)


def test_preprocess_may_change_labels_and_names_and_keeps_weights():
    def preprocess(features, labels):
        return {"sum": tf.cast(features["a"] + features["b"], tf.float64)}, labels - 1

    data = ({"a": NUMBERS, "b": NUMBERS}, np.arange(1, 7), NUMBERS)
    found = read(data, preprocess)
    assert_array_equal(found["sum"], 2 * NUMBERS, strict=True)
    assert_array_equal(found["labels"], range(6))
    assert_array_equal(found["example_weight"], NUMBERS)
    assert_array_equal(served(data, preprocess, a=[1], b=[2])["sum"], [3])


@pytest.mark.parametrize(
    ("preprocess", "message"),
    [
        (lambda x: tf.range(x), r"gives features\['inputs'\] the shape \(None,\)"),
        (lambda x: {"name": tf.as_string(x)}, r"features\['name'\] has dtype string"),
        (lambda x, y: x, r"must return \(features, labels\)"),
        (lambda x: None, "must return features as a tensor"),
        (lambda: 0, "Cannot call <lambda> as preprocess"),
    ],
)
def test_a_wrong_preprocess(preprocess, message):
    with pytest.raises(UsageError, match=message):
        read((NUMBERS, NUMBERS), preprocess)


def test_a_cache_outlives_the_files_and_comes_before_preprocess(tmp_path):
    paths = [write(tmp_path / f"{i % 2}/{i}.png", encoded(RANDOM_PIXELS[i])) for i in range(4)]
    expected = read(tmp_path)
    source = input_fns.open_source(tmp_path, cache=True)
    for path in paths:
        tf.io.gfile.remove(path)
    assert_array_equal(read(source)["inputs"], expected["inputs"])
    assert_array_equal(read(source)["labels"], expected["labels"])
    assert len(set(drawn(source, 3, preprocess=lambda x: tf.random.uniform([])))) == 12


@pytest.mark.parametrize("device", DEVICES)
def test_arrays_stay_out_of_checkpoints_and_graphs(tmp_path, device):
    x = np.random.default_rng(0).normal(size=(500_000, 8)).astype(np.float32)
    model_fn = model_fns.model_fn_builder(
        lambda x: tf.layers.dense(x, 2), model_fns.Classification(2), model_fns.optimizers.sgd(0.1)
    )
    estimator = stock_estimator(model_fn, tmp_path, device)
    estimator.train(input_fns.input_fn_builder((x, x[:, 0] > 0), training=True), steps=2)
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < x.nbytes / 10


@pytest.fixture
def worker():
    """Another process, which cannot call back into this one."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    code = f"import tensorflow as tf; tf.distribute.Server({{'w': ['{address}']}}).join()"
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.DEVNULL) as process:
        yield f"grpc://{address}"
        process.kill()


def test_a_remote_worker_reads_arrays_from_the_model_directory(tmp_path, worker):
    def capture(params):
        raise InterruptedError(params)

    # With one shard, TPUEstimator builds its input without asking the TPU anything.
    estimator = stock_estimator(lambda features, params: None, tmp_path, worker, 4, num_shards=1)
    with pytest.raises(InterruptedError) as caught:
        estimator.evaluate(capture, steps=1)
    rows = np.random.default_rng(0).normal(size=(4, 50_000))
    for i in range(4):
        write(tmp_path / f"images/{i}.png", encoded(RANDOM_PIXELS[i]))
    for data, expected in ((rows, rows), (tmp_path / "images", RANDOM_PIXELS[:4] / 255)):
        with tf.Graph().as_default() as graph, tf.Session(worker) as session:
            dataset = input_fns.input_fn_builder(data, training=False)(caught.value.args[0])
            iterator = tf.data.make_initializable_iterator(dataset)
            session.run(iterator.initializer)
            assert_allclose(session.run(iterator.get_next())["inputs"], expected, atol=1e-6)
        assert graph.as_graph_def().ByteSize() < 100_000
