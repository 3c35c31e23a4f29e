import logging

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from estimator_kit.compat.graph_optimizer import rewriting
from estimator_kit.compat.speed import stepping
from tests.compat.graph_optimizer import twins


@pytest.fixture
def graph():
    with tf.Graph().as_default() as graph:
        tf.set_random_seed(1)
        yield graph


def embedding_step():
    """Returns a step in which Adam and a convolution are rewritten."""
    table = tf.get_variable("table", [9, 4])
    ids = tf.placeholder_with_default([[1, 1, 5, 7]], [None, 4], "ids")
    images = tf.reshape(tf.gather(table, ids), [-1, 2, 2, 4], "images")
    outputs = tf.nn.conv2d(images, tf.get_variable("filter", [3, 3, 4, 2]), 1, "SAME", name="conv")
    loss = tf.reduce_sum(tf.sin(outputs))
    return loss, tf.train.AdamOptimizer(0.1).minimize(loss)


def on_both(work, use):
    outcomes = []
    for optimized in (False, True):
        with twins.open_session(work, optimized) as session:
            outcomes.append([use(session), session.run(tf.global_variables())])
    twins.assert_close(*outcomes, tolerance=1e-4)  # Adam enlarges the rounding of small gradients.


def test_the_users_graph_stays_as_it_is_and_the_log_says_what_was_rewritten(graph, caplog):
    work = embedding_step()
    initializer, before = tf.global_variables_initializer(), graph.as_graph_def()
    with caplog.at_level(logging.INFO, "tensorflow"), stepping.optimized(graph, work):
        session = tf.Session()
        session.run(initializer)
        session.run(work)
    assert graph.as_graph_def() == before
    (line,) = [each for each in caplog.messages if "Rewrote" in each]
    assert "Adam in one pass (1), convolutions of tiny images as products (3)" in line


@pytest.mark.parametrize(
    ("fetch", "feeds"),
    [
        ("conv:0", {"ids:0": [[0, 2, 2, 3], [8, 8, 8, 1]]}),
        ("images:0", {"conv:0": np.ones([1, 2, 2, 2])}),
        ("Adam/update_table/Sqrt_1:0", {}),
        ("conv:0", {"Adam/update_table/Sqrt_1:0": np.ones([9, 4])}),
        ("conv:0", {"Adam/beta1:0": 0.0, "Adam/learning_rate:0": 0.3}),
    ],
)
def test_any_tensor_can_be_fetched_or_fed_beside_a_step(graph, fetch, feeds):
    work = embedding_step()
    on_both(work, lambda s: [s.run(work), s.run([work, fetch], feeds), s.run(work)])


def test_a_step_on_a_fed_batch_takes_none_from_the_input(graph):
    def batch(width):
        return tf.placeholder_with_default(tf.ones([2, 8, width, 1]), [None, 8, None, 1])

    images = tf.data.make_one_shot_iterator(tf.data.Dataset.range(4, 9).map(batch)).get_next()
    with tf.variable_scope("model", use_resource=False):
        hidden = tf.layers.batch_normalization(tf.layers.conv2d(images, 4, 3), training=True)
    loss = tf.reduce_mean(tf.square(hidden - 1))
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        step = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
    with twins.open_session([loss, step], True) as session:
        session.run(step, {images: np.ones([2, 8, 5, 1])})
        assert session.run(images).shape[2] == 4


def test_ops_can_be_added_later(graph):
    work = embedding_step()

    def use(session):
        session.run(work)
        with tf.control_dependencies([work[1]]):
            later = tf.map_fn(tf.cos, graph.get_tensor_by_name("conv:0"))
        return session.run(later), session.make_callable(later * 2)()

    on_both(work, use)


def test_an_error_names_the_users_op(graph):
    images = tf.placeholder(tf.float32, [None, None, None, 16])
    weights = tf.placeholder(tf.float32, [3, 3, 16, 16])
    result = tf.nn.conv2d(images, weights, 1, "VALID", name="mine")
    with twins.open_session(result, True) as session, pytest.raises(tf.errors.OpError) as raised:
        session.run(result, {images: np.ones([1, 1, 1, 16]), weights: np.ones(weights.shape)})
    assert raised.value.op is result.op
    assert "optimized" not in raised.value.message


def test_a_rewrite_that_fails_is_left_out(monkeypatch, optimizer_failures):
    def make_a_circle(copy):
        (sine,) = copy.ops("Sin")
        with copy.replacing(sine):
            copy.replace(sine.outputs[0], copy.ops("Sum")[0].outputs[0] * sine.inputs[0])
        return 1

    monkeypatch.setitem(rewriting.REWRITES, "faulty", make_a_circle)
    assert twins.assert_same(embedding_step)["ResourceApplyAdam"] == 2
    assert "waits for itself" in str(optimizer_failures.pop())


def test_a_graph_that_cannot_be_copied_gets_a_stock_session(graph, monkeypatch, optimizer_failures):
    work = embedding_step()
    monkeypatch.setattr(graph, "as_graph_def", lambda **_: 1 / 0)
    on_both(work, lambda session: session.run(work))
    assert isinstance(optimizer_failures.pop(), ZeroDivisionError)


def test_the_switch_turns_it_off(graph, monkeypatch):
    monkeypatch.setenv("ESTIMATOR_KIT_FAST", "0")
    with stepping.optimized(graph, embedding_step()):
        assert type(tf.Session()) is tf.Session


def test_ops_that_the_user_has_marked_for_xla_stay():
    def build():
        with tf.xla.experimental.jit_scope():
            return embedding_step()

    assert twins.assert_same(build)["Conv2D"] == 1


def test_a_feed_of_what_a_loop_only_waits_for_leaves_the_rewrites_within_it(graph, request):
    limit = tf.identity(tf.placeholder_with_default(9, []))

    def body(index, values):
        with tf.control_dependencies([tf.assert_less(index, limit)]):
            return index + 1, values + tf.reduce_mean(tf.sin(values) ** 2)

    start = tf.get_variable("start", [3])
    tf.disable_control_flow_v2()
    request.addfinalizer(tf.enable_control_flow_v2)
    _, total = tf.while_loop(lambda index, _: index < 3, body, [0, start])
    on_both(total, lambda session: session.run(total, {limit: 5}))
