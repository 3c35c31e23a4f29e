"""Work that a step leaves to the host, on both back ends."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from tensorflow.python.ops import summary_ops_v2 as summaries

from estimator_kit import UsageError
from tests import support
from tests.support import stock_estimator
from tests.tpu.test_estimator import (
    X,
    assert_trains_like_one_device,
    input_fn,
    regression,
    two_layers,
)


def outside(function, x):
    return tf.tpu.outside_compilation(function, x) if x.shape[0] < 16 else function(x)


def in_python(x):
    return tf.reshape(tf.py_func(np.tanh, [x], tf.float32), x.shape)


def through_text(x):
    return tf.strings.to_number(tf.as_string(x, 3))


def in_a_table(x):
    with tf.init_scope():
        pairs = tf.lookup.KeyValueTensorInitializer(np.int64([0, 1]), np.int64([1 << 40, 3]))
        table = tf.lookup.StaticHashTable(pairs, 0)
    return x * tf.cast(table.lookup(tf.cast(x > 0, tf.int64)) // (1 << 39), tf.float32)


def of_unknown_size(x):
    return x + 0 * tf.reduce_sum(tf.range(tf.reduce_sum(tf.abs(x))))


@pytest.mark.parametrize("function", [in_python, through_text, in_a_table, of_unknown_size])
def test_the_step_may_use_the_hosts_results(tmp_path, control_flow, function, on):
    model_fn = regression(lambda x: two_layers(outside(function, x)))
    assert_trains_like_one_device(model_fn, tmp_path, on(2), steps=4)


def test_within_a_branch_within_a_loop_it_runs_only_when_reached(tmp_path, control_flow, on):
    def note(i, x):
        tagged = tf.py_func(lambda *values: noted.append(values), [tag, i, x[0, 0]], [])
        with tf.control_dependencies([tagged]):
            return tf.identity(x)

    def body(i, x):
        return i + 1, tf.cond(i > 0, lambda: tf.tpu.outside_compilation(note, i, x), lambda: x)

    def network(x):
        nonlocal tag
        tag = tf.tpu.outside_compilation(tf.as_string, x[0, 0] > 0)
        return two_layers(tf.while_loop(lambda i, _: i < 3, body, (0, x), back_prop=False)[1])

    noted, tag = [], None
    stock_estimator(regression(network), tmp_path, on(2)).train(input_fn, max_steps=2)
    expected = [(str(x > 0).lower().encode(), i, x) for x in X[:32:8, 0] for i in (1, 2)]
    assert sorted(noted) == sorted(expected)


@pytest.fixture
def soft_placement():
    tf.config.set_soft_device_placement(True)
    yield
    tf.config.set_soft_device_placement(None)


def test_soft_placement_lets_a_step_write_summaries(tmp_path, control_flow, soft_placement, on):
    def network(x):
        step, writer = (
            tf.train.get_global_step(),
            summaries.create_file_writer_v2(str(tmp_path / "own")),
        )
        first = tf.tpu.cross_replica_sum(x[0, 0])
        sometimes = summaries.record_if(tf.equal(step % 2, 0))
        with tf.control_dependencies([writer.init()]), writer.as_default(), sometimes:
            written = summaries.write("first", first, step=step)
        with tf.control_dependencies([written]):
            return two_layers(tf.identity(x))

    stock_estimator(regression(network), tmp_path, on(2)).train(input_fn, max_steps=4)
    events = (
        x for path in (tmp_path / "own").iterdir() for x in tf.train.summary_iterator(str(path))
    )
    found = {
        x.step: float(tf.make_ndarray(value.tensor)) for x in events for value in x.summary.value
    }
    assert found == pytest.approx({0: X[0, 0] + X[8, 0], 2: X[32, 0] + X[40, 0]})


def test_a_failure_on_the_host_ends_the_run(tmp_path, on):
    def check(x):
        return tf.debugging.check_numerics(1 / (x - X[25, 0]), "bad row")

    estimator = stock_estimator(
        regression(lambda x: two_layers(outside(check, x))), tmp_path, on(2)
    )
    with pytest.raises(tf.errors.InvalidArgumentError, match="bad row"):
        estimator.train(input_fn, max_steps=4)


@support.needs_pjrt
def test_pjrt_refuses_text_that_leaves_a_branch(tmp_path, control_flow):
    def text(x):
        return tf.strings.to_number(
            tf.cond(x[0, 0] > 0, lambda: tf.as_string(x), lambda: tf.as_string(-x))
        )

    model_fn = regression(lambda x: two_layers(outside(text, x)))
    with pytest.raises(UsageError, match="The host cannot take it"):
        stock_estimator(model_fn, tmp_path, "pjrt://cpu:2").train(input_fn, max_steps=1)


def test_a_branch_within_it_is_outside_too(tmp_path, control_flow, on):
    def sometimes(x):
        return tf.cond(tf.train.get_global_step() > 1, lambda: in_python(x), lambda: x)

    model_fn = regression(lambda x: two_layers(outside(sometimes, x)))
    assert_trains_like_one_device(model_fn, tmp_path, on(2), steps=4)
