"""Models with one fault each, and their mended twins. A comment marks the line to be named."""

import functools
import types

import numpy as np
import tensorflow.compat.v1 as tf
import tf_keras

Spec = tf.estimator.tpu.TPUEstimatorSpec
X = np.random.default_rng(0).normal(size=(100, 4)).astype(np.float32)


def rows(params, mode):
    dataset = tf.data.Dataset.from_tensor_slices(({"x": X[:96]}, X[:96, :1]))
    dataset = dataset.repeat() if mode == "train" else dataset
    return dataset.batch(params["batch_size"], drop_remainder=True)


def mean_error(x, labels):
    return tf.reduce_mean(tf.square(tf.layers.dense(x, 1, name="out") - labels))


def optimizer():
    return tf.tpu.CrossShardOptimizer(tf.train.AdamOptimizer())


def finish(mode, loss, train=None, **fields):
    train = train or (lambda: optimizer().minimize(loss, tf.train.get_global_step()))
    return Spec(mode, loss=loss, train_op=train() if mode == "train" else None, **fields)


def sound(features, labels, mode):
    if mode == "infer":
        return Spec(mode, {"y": tf.layers.dense(features["x"], 1, name="out")})
    return finish(mode, mean_error(features["x"], labels))


def twins(function):
    def bound(faulty):
        return functools.partial(function, faulty=faulty)

    return types.SimpleNamespace(faulty=bound(True), mended=bound(False))


@twins
def open_batch(params, faulty):  # open_batch
    dataset = tf.data.Dataset.from_tensor_slices(({"x": X}, X[:, :1])).repeat(1)
    return dataset.batch(params["batch_size"], drop_remainder=not faulty).repeat()


@twins
def open_length(params, faulty):  # open_length
    def lengthen(features, labels):
        ids = tf.range(tf.cast(tf.abs(labels[0]) * 3, tf.int32))
        return features | {"ids": ids}, labels

    dataset = tf.data.Dataset.from_tensor_slices(({"x": X}, X[:, :1])).repeat().map(lengthen)
    shapes = {"x": [4], "ids": [None if faulty else 20]}, [1]
    return dataset.padded_batch(params["batch_size"], shapes, drop_remainder=True)


@twins
def wrong_dtypes(params, faulty):  # wrong_dtypes
    more = {"id": tf.as_string(X[:, 0]), "w": X.astype(np.float64)} if faulty else {"w": X}
    dataset = tf.data.Dataset.from_tensor_slices(({"x": X, **more}, X[:, :1])).repeat()
    return dataset.batch(params["batch_size"], drop_remainder=True)


@twins
def own_batch_size(params, faulty):  # own_batch_size
    return rows({"batch_size": 8} if faulty else params, "train")


@twins
def short_input(params, faulty):  # short_input
    dataset = rows(params, "eval").take(2 if faulty else 3)
    return dataset.filter(lambda *_: True)  # Its length must now be read.


@twins
def long_input(params, faulty):  # long_input
    return rows(params, "eval").take(4 if faulty else 3)


@twins
def remainder(params, faulty):  # remainder
    dataset = tf.data.Dataset.from_tensor_slices(({"x": X}, X[:, :1])).take(50 if faulty else 48)
    return dataset.batch(params["batch_size"], drop_remainder=True).prefetch(1)


@twins
def python_op(features, labels, mode, faulty):
    x = features["x"]
    y = tf.py_func(np.tanh, [x], tf.float32) if faulty else tf.tanh(x)  # python_op
    return finish(mode, mean_error(tf.reshape(y, x.shape), labels))


@twins
def string_op(features, labels, mode, faulty):
    x = features["x"]
    y = tf.strings.to_number(tf.as_string(x)) if faulty else x  # string_op
    return finish(mode, mean_error(y, labels))


@twins
def table(features, labels, mode, faulty):
    ids = tf.cast(features["x"], tf.int64)
    with tf.init_scope():
        pairs = tf.lookup.KeyValueTensorInitializer(np.int64([0, 1]), np.float32([2, 3]))
        known = tf.lookup.StaticHashTable(pairs, 0.0)
    y = known.lookup(ids) if faulty else tf.gather([2.0, 3.0], ids % 2)  # table
    return finish(mode, mean_error(y, labels))


@twins
def axis_from_data(features, labels, mode, faulty):
    x = features["x"]
    axis = tf.cast(x[0, 0] > 0, tf.int32) if faulty else 1
    y = tf.cumsum(x, axis)  # axis_from_data
    return finish(mode, mean_error(y, labels))


@twins
def op_in_a_loop(features, labels, mode, faulty):
    def body(i, x):
        y = tf.py_func(np.tanh, [x], tf.float32) if faulty else tf.tanh(x)  # op_in_a_loop
        return i + 1, tf.cond(i > 0, lambda: tf.reshape(y, x.shape), lambda: x)

    _, x = tf.while_loop(lambda i, _: i < 2, body, (0, features["x"]), back_prop=False)
    return finish(mode, mean_error(x, labels))


@twins
def summary(features, labels, mode, faulty):
    loss = mean_error(features["x"], labels)
    if faulty:
        tf.summary.scalar("error", loss)  # summary
    return finish(mode, loss)


@twins
def logging_hook(features, labels, mode, faulty):
    doubled = 2 * features["x"]  # logging_hook
    hook = tf.train.LoggingTensorHook({"x": doubled if faulty else "global_step"}, every_n_iter=1)
    return finish(mode, mean_error(doubled, labels), training_hooks=[hook])


@twins
def closure_hook(features, labels, mode, faulty):
    doubled = 2 * features["x"]  # closure_hook
    wanted = doubled if faulty else tf.train.get_global_step()

    class Peek(tf.train.SessionRunHook):
        def before_run(self, run_context):
            return tf.train.SessionRunArgs(wanted)

    return finish(mode, mean_error(doubled, labels), training_hooks=[Peek()])


@twins
def scalar_metric(features, labels, mode, faulty):
    total = tf.reduce_sum(labels, keepdims=not faulty)  # scalar_metric
    metrics = (lambda total: {"mean": tf.metrics.mean(total)}, [total])
    return finish(mode, mean_error(features["x"], labels), eval_metrics=metrics)


@twins
def scalar_host_call(features, labels, mode, faulty):
    total = tf.reduce_sum(labels, keepdims=not faulty)  # scalar_host_call
    host_call = (lambda total: [tf.print(total)], {"total": total})
    return finish(mode, mean_error(features["x"], labels), host_call=host_call)


@twins
def string_metric(features, labels, mode, faulty):
    sent = tf.as_string(labels) if faulty else labels  # string_metric
    metrics = (lambda x: {"count": tf.metrics.mean(tf.size(x))}, [sent])
    return finish(mode, mean_error(features["x"], labels), eval_metrics=metrics)


@twins
def string_prediction(features, mode, faulty):
    ids = tf.argmax(tf.layers.dense(features["x"], 2), 1)
    names = tf.gather(["cat", "dog"] if faulty else [7, 8], ids)  # string_prediction
    return Spec(mode, {"id": ids, "name": names})


@twins
def open_prediction(features, mode, faulty):
    x = tf.layers.dense(features["x"], 4)
    y = x[:, : tf.cast(x[0, 0], tf.int32) if faulty else 2]  # open_prediction
    return Spec(mode, {"y": y})


@twins
def bare_optimizer(features, labels, mode, faulty):
    loss, step = mean_error(features["x"], labels), tf.train.get_global_step()
    chosen = tf.train.AdamOptimizer() if faulty else optimizer()
    return finish(mode, loss, lambda: chosen.minimize(loss, step))  # bare_optimizer


@twins
def one_left_out(features, labels, mode, faulty):
    gain = tf.get_variable("gain", [])
    loss = mean_error(gain * features["x"], labels)
    second = tf.train.GradientDescentOptimizer(0.1) if faulty else optimizer()
    own = second.minimize(loss, var_list=[gain])  # one_left_out
    rest = optimizer().minimize(loss, tf.train.get_global_step(), tf.trainable_variables("out"))
    return finish(mode, loss, lambda: tf.group(own, rest))


@twins
def reduced_twice(features, labels, mode, faulty):
    loss, step = mean_error(features["x"], labels), tf.train.get_global_step()
    plain = tf.train.AdamOptimizer()
    pairs = [(tf.tpu.cross_replica_sum(g) / 8, v) for g, v in plain.compute_gradients(loss)]
    chosen = tf.tpu.CrossShardOptimizer(plain) if faulty else plain
    return finish(mode, loss, lambda: chosen.apply_gradients(pairs, step))  # reduced_twice


@twins
def summed(features, labels, mode, faulty):
    loss = tf.losses.mean_squared_error(labels, tf.layers.dense(features["x"], 1))
    weights, step = tf.trainable_variables(), tf.train.get_global_step()
    gradients, _ = tf.clip_by_global_norm(tf.gradients(loss if faulty else loss / 8, weights), 1)
    pairs = list(zip(gradients, weights, strict=True))
    return finish(mode, loss, lambda: optimizer().apply_gradients(pairs, step))  # summed


@twins
def batch_norm(features, labels, mode, faulty):
    x = tf.layers.batch_normalization(features["x"], training=True)  # batch_norm
    loss = mean_error(x, labels)
    with tf.control_dependencies([] if faulty else tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        return finish(mode, loss)


@twins
def keras_batch_norm(features, labels, mode, faulty):
    layer = tf_keras.layers.BatchNormalization()
    loss = mean_error(layer(features["x"], training=True), labels)  # keras_batch_norm
    with tf.control_dependencies([] if faulty else layer.updates):
        return finish(mode, loss)


@twins
def stuck_step(features, labels, mode, faulty):  # stuck_step
    loss, step = mean_error(features["x"], labels), None if faulty else tf.train.get_global_step()
    return finish(mode, loss, lambda: optimizer().minimize(loss, step))


@twins
def double_step(features, labels, mode, faulty):
    loss, step = mean_error(features["x"], labels), tf.train.get_global_step()
    update = optimizer().minimize(loss, step if faulty else None)
    return finish(mode, loss, lambda: tf.group(update, step.assign(step + 1)))  # double_step


@twins
def conditional_step(features, labels, mode, faulty):
    loss, step = mean_error(features["x"], labels), tf.train.get_global_step()
    update = optimizer().minimize(loss)
    advance = tf.cond(
        tf.tpu.cross_replica_sum(loss) < 1,
        lambda: tf.group(step.assign_add(1)),  # conditional_step
        tf.no_op if faulty else lambda: tf.group(step.assign_add(1)),
    )
    return finish(mode, loss, lambda: tf.group(update, advance))


@twins
def bug(features, labels, mode, faulty):
    x = features["y" if faulty else "x"]  # bug
    return finish(mode, mean_error(x, labels))


def many_faults(features, labels, mode):
    x = features["x"]

    def body(i, y):
        y = tf.reshape(tf.py_func(np.tanh, [y], tf.float32), x.shape)
        y = tf.cond(i > 0, lambda: tf.strings.to_number(tf.as_string(y)), lambda: y)
        return i + 1, y

    _, y = tf.while_loop(lambda i, _: i < 2, body, (0, x), back_prop=False)
    z = tf.cumsum(y, tf.cast(x[0, 0] > 0, tf.int32))
    loss = mean_error(tf.layers.batch_normalization(z, training=True), labels)
    tf.summary.scalar("error", loss)
    metrics = (lambda loss: {"mean": tf.metrics.mean(loss)}, [loss])
    train_op = tf.train.AdamOptimizer().minimize(loss) if mode == "train" else None
    return Spec(mode, loss=loss, train_op=train_op, eval_metrics=metrics)


def unusual_but_sound(features, labels, mode):
    x = tf.nn.dropout(features["x"], rate=0.1)
    x += tf.reduce_sum(tf.boolean_mask(x, x > 0))
    x += tf.tpu.outside_compilation(
        lambda x: tf.reshape(tf.py_func(np.tanh, [x], tf.float32), x.shape), x
    )
    with tf.variable_scope("frozen"):
        x = tf.layers.batch_normalization(x, training=True)
    errors = tf.square(tf.layers.dense(x, 1, name="out") - labels)
    real = tf.tpu.cross_replica_sum(tf.reduce_sum(tf.cast(labels > 0, tf.float32)))
    loss, step = tf.reduce_sum(errors) / real, tf.train.get_global_step()
    weights = tf.trainable_variables("out")
    pairs = list(zip(tf.gradients(loss, weights), weights, strict=True))
    return finish(mode, loss, lambda: optimizer().apply_gradients(pairs, step))


def for_export(features, labels, mode):
    if mode == "infer":
        return tf.estimator.EstimatorSpec(mode, tf.as_string(features["x"]))
    return sound(features, labels, mode)


def wide(features, labels, mode):
    """19.3 GB of weights, in nine layers."""
    x = features["x"]
    for _ in range(10):
        x = tf.layers.dense(x, 23170, use_bias=False)
    loss = tf.reduce_mean(x)
    chosen = tf.tpu.CrossShardOptimizer(tf.train.GradientDescentOptimizer(0.1))
    return finish(mode, loss, lambda: chosen.minimize(loss, tf.train.get_global_step()))


def flattened(params, mode):
    return rows(params, mode).map(lambda x, y: (tf.reshape(x["x"], [-1]), tf.tile(y[:, 0], [2])))


def unflattening(features, labels, mode):
    return finish(mode, mean_error(tf.reshape(features, [-1, 4]), labels[::2, None]))


def generated(params):
    examples = lambda: (({"x": x}, x[:1]) for x in X)  # noqa: E731
    specs = {"x": tf.TensorSpec([4])}, tf.TensorSpec([1])
    dataset = tf.data.Dataset.from_generator(examples, output_signature=specs)  # generated
    return dataset.repeat().batch(params["batch_size"], drop_remainder=True)


def fifty_python_ops(features, labels, mode):
    x = features["x"]
    for _ in range(50):
        x = tf.reshape(tf.py_func(np.tanh, [x], tf.float32), x.shape)
    x = tf.cumsum(x, tf.cast(x[0, 0] > 0, tf.int32)) + tf.strings.to_number(tf.as_string(x))
    return finish(mode, mean_error(x, labels))


def text_from_a_branch(features, labels, mode):
    def text(x):
        chosen = tf.cond(x[0, 0] > 0, lambda: tf.as_string(x), lambda: tf.as_string(-x))
        return tf.strings.to_number(chosen)

    return finish(mode, mean_error(tf.tpu.outside_compilation(text, features["x"]), labels))


def size_from_data(features, labels, mode):
    x = features["x"]
    kept = tf.boolean_mask(x, x[:, 0] > 0)
    return finish(
        mode, mean_error(x + tf.reduce_sum(tf.linalg.inv(kept @ tf.transpose(kept))), labels)
    )


def matrix_from_the_host(features, labels, mode):
    def on_the_host(x):
        return tf.ensure_shape(tf.py_func(np.tanh, [x], tf.float32), x.shape)

    return sound({"x": tf.tpu.outside_compilation(on_the_host, features["x"])}, labels, mode)
