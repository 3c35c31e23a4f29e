import numpy as np
import pytest
import tensorflow.compat.v1 as tf
import tf_keras

from tests.compat.graph_optimizer import twins

cells = tf.nn.rnn_cell


@pytest.fixture(autouse=True)
def _loops_of_version_1():
    tf.disable_control_flow_v2()
    yield
    tf.enable_control_flow_v2()


def sentences():
    """Returns batches of 4, 4 and 2, which are padded past their longest sentence."""
    random = np.random.default_rng(0)

    def generate():
        for size in (5, 7, 2, 3, 70, 4, 18, 1, 6, 5):
            yield random.normal(size=(size + 2, 6)), size

    rows = list(generate())
    shapes = [None, 6], []
    dataset = tf.data.Dataset.from_generator(lambda: rows, (tf.float32, tf.int32), shapes)
    return tf.data.make_one_shot_iterator(dataset.padded_batch(4, shapes)).get_next()


def trained(x, *results):
    loss = tf.add_n([tf.reduce_sum(tf.sin(each + 1)) for each in tf.nest.flatten(results)])
    optimizer = tf.train.GradientDescentOptimizer(0.02)
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        (to_input, _), *others = optimizer.compute_gradients(loss, [x, *tf.trainable_variables()])
    return results, to_input, optimizer.apply_gradients(others)


def bidirectional_lstm(x, lengths):
    both = cells.LSTMCell(5, use_peepholes=True), cells.BasicLSTMCell(4)
    return trained(x, tf.nn.bidirectional_dynamic_rnn(*both, x, lengths, dtype=tf.float32))


def stacked_gru_from_a_state(x, lengths):
    state = (tf.layers.dense(x[:, 0], 5), tf.layers.dense(x[:, 1], 3))
    cell = cells.MultiRNNCell([cells.GRUCell(5), cells.GRUCell(3)])
    _, (_, last) = tf.nn.dynamic_rnn(cell, x, initial_state=state)
    return trained(x, last)


def with_dropout(x, lengths):
    cell = cells.DropoutWrapper(cells.LSTMCell(5), 0.8, 0.7)
    # With several passes at a time, the plain loop could draw in any order.
    outputs, _ = tf.nn.dynamic_rnn(cell, x, lengths, dtype=tf.float32, parallel_iterations=1)
    return trained(x, outputs)


def before_a_batch_norm(x, lengths):
    x = x[:, :20]  # The plain loop gets stuck here if it has more passes than run at a time.
    _, state = tf.nn.dynamic_rnn(cells.GRUCell(5), x, lengths, dtype=tf.float32)
    # With a small epsilon, the gradient for a batch of two is little but rounding.
    return trained(x, tf.layers.batch_normalization(state, epsilon=1.0, training=True))


def only_forward(x, lengths):
    x = tf.ensure_shape(x[:, :6], [None, 6, 6])
    return tf.nn.dynamic_rnn(cells.BasicRNNCell(5), x, lengths, dtype=tf.float32)


def keras_layer(x, lengths):
    # Keras has seeds of its own. With a gain of 1, 70 passes can enlarge any rounding.
    layer = tf_keras.layers.SimpleRNN(
        5,
        return_sequences=True,
        kernel_initializer=tf_keras.initializers.GlorotUniform(seed=1),
        recurrent_initializer=tf_keras.initializers.Orthogonal(gain=0.5, seed=1),
    )
    return trained(x, layer(x))


@pytest.mark.parametrize(
    ("model", "use_resource"),
    [
        (bidirectional_lstm, False),
        (stacked_gru_from_a_state, True),
        (with_dropout, False),
        (before_a_batch_norm, False),
        (only_forward, True),
        (keras_layer, True),
    ],
)
def test_a_recurrent_loop_is_compiled(model, use_resource):
    def build():
        with tf.variable_scope("model", use_resource=use_resource):
            return model(*sentences())

    types = twins.assert_same(build, tolerance=3e-5)
    assert types["PartitionedCall"]
    assert not (types["TensorArrayReadV3"] and types["StackPopV2"])
    assert types["LoopCond"] == (2 if model is with_dropout else 0)


def stops_by_its_state(x, lengths):
    weights = tf.get_variable("weights", [6, 6])
    return tf.while_loop(
        lambda count, state: tf.reduce_sum(tf.abs(state)) + count < 100,
        lambda count, state: (count + 10, tf.tanh(state @ weights)),
        (0.0, x[:, 0]),
    )


def slices_by_its_counter(x, lengths):
    weights, x = tf.get_variable("weights", [6, 6]), tf.ensure_shape(x[:, :4], [None, 4, 6])
    return tf.while_loop(
        lambda count, _: count < 4,
        lambda count, state: (count + 1, state @ weights + tf.reduce_sum(x[:, :count], 1)),
        (0, x[:, 0]),
    )


def over_all_words_at_once(x, lengths):
    letters = tf.reshape(x, [-1, 3, 2])
    return tf.nn.dynamic_rnn(cells.GRUCell(3), letters, dtype=tf.float32)


def grows(x, lengths):
    weights = tf.get_variable("weights", [6, 6])
    return tf.while_loop(
        lambda count, _: count < 3,
        lambda count, state: (count + 1, tf.concat([state, state @ weights], 0)),
        (0, x[:, 0]),
    )


def passes_text_on(x, lengths):
    weights, steps = tf.get_variable("weights", [6, 6]), tf.transpose(x, [1, 0, 2])
    return tf.map_fn(lambda both: (both[0] @ weights, both[1]), (steps, tf.as_string(steps)))


@pytest.mark.parametrize(
    "model",
    [stops_by_its_state, slices_by_its_counter, over_all_words_at_once, grows, passes_text_on],
)
def test_other_loops_stay(model):
    assert twins.assert_same(lambda: model(*sentences()))["LoopCond"] == 1
