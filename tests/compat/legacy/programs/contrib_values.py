"""Writes what `tf.contrib` computes to a JSON file. This is TensorFlow 1.x code."""

import glob
import tempfile

import numpy as np
import tensorflow as tf
import tensorflow.contrib.slim as slim
from recording import CASES, case, constant, main, run
from tensorflow.contrib import layers, rnn
from tensorflow.contrib.framework.python.ops import arg_scope
from tensorflow.contrib.training.python.training import evaluation, hparam


def elements(dataset):
    element, found = dataset.make_one_shot_iterator().get_next(), []
    with tf.train.MonitoredSession() as session:
        while not session.should_stop():
            found.append(session.run(element))
    return found


@case
def layer_norm():
    x = constant(2, 2, 3)
    last = layers.layer_norm(x, begin_norm_axis=-1, scale=False, activation_fn=tf.tanh, scope="a")
    model_variables = [each.op.name for each in tf.model_variables()]
    return run([layers.layer_norm(x), layers.layer_norm(1e-4 * x), last]), model_variables


@case
def slim_layers():
    x = constant(2, 4, 4, 1)
    with arg_scope(
        [slim.conv2d], normalizer_fn=slim.batch_norm, weights_regularizer=slim.l2_regularizer(0.1)
    ):
        x = slim.max_pool2d(slim.repeat(x, 2, slim.conv2d, 2, 2, scope="stack"), 2)
    x = slim.avg_pool2d(slim.separable_conv2d(x, 2, 1, 1), 1)
    x = layers.fully_connected(slim.dropout(slim.flatten(x), is_training=False), 3, layers.softmax)
    return run(
        [x, tf.losses.get_regularization_loss()], [tf.get_collection(tf.GraphKeys.UPDATE_OPS)]
    )


@case
def batch_norm_in_place():
    x = layers.batch_norm(
        constant(4, 2), is_training=tf.placeholder_with_default(True, []), updates_collections=None
    )
    return run([], [x])


@case
def inception_variables():
    inception = tf.contrib.slim.nets.inception
    with slim.arg_scope(inception.inception_v3_arg_scope()):
        inception.inception_v3_base(tf.zeros([1, 75, 75, 3]), final_endpoint="Mixed_5b")
    return str(sorted((each.op.name, each.shape.as_list()) for each in tf.global_variables()))


@case
def optimize_loss():
    loss = tf.reduce_sum(layers.fully_connected(constant(2, 2), 2, None) ** 2)
    step = layers.optimize_loss(
        loss, tf.train.create_global_step(), 0.1, "Adam", clip_gradients=0.5
    )
    return run([], [step] * 2)


@case
def create_train_op():
    training = tf.contrib.training
    loss = tf.reduce_sum(
        tf.layers.dense(tf.layers.batch_normalization(constant(3, 2), training=True), 1) ** 2
    )

    def transform(gradients):
        return training.multiply_gradients(
            training.clip_gradient_norms(gradients, 0.1), {"dense/bias": 3}
        )

    step = training.create_train_op(
        loss,
        tf.train.GradientDescentOptimizer(0.5),
        transform_grads_fn=transform,
        summarize_gradients=True,
    )
    return run([], [step] * 2), sorted(each.op.name for each in tf.get_collection("summaries"))


@case
def train_then_evaluate():
    folder, training = tempfile.mkdtemp(), tf.contrib.training
    with tf.Graph().as_default():
        loss = (tf.get_variable("w", initializer=0.0) - 1) ** 2
        step = training.create_train_op(loss, tf.train.GradientDescentOptimizer(0.25))
        last = training.train(step, folder, hooks=[tf.train.StopAtStepHook(3)])
    mean, update = tf.metrics.mean(tf.get_variable("w", []))
    tf.summary.scalar("mean", mean)
    hooks = [training.StopAfterNEvalsHook(2), training.SummaryAtEndHook(folder + "/eval")]
    found = training.evaluate_repeatedly(
        folder, eval_ops=update, final_ops=mean, hooks=hooks, max_number_of_evaluations=1
    )
    names = [path.rsplit("/")[-1] for path in evaluation.checkpoints_iterator(folder, timeout=0)]
    return last, found, names, events(folder + "/eval"), tf.contrib.framework.list_variables(folder)


def optimizer_case(make, resource, decay_only=None):
    def values():
        with tf.variable_scope("", use_resource=resource):
            weights = [tf.get_variable(name, [3, 2]) for name in ("kernel", "bias", "table")]
        # Linear, as 1.15 lets weight decay race with gradients that read the weights.
        rows = tf.gather(weights[2], [0, 2, 0])
        loss = tf.reduce_sum(constant(3, 2) * (weights[0] - 2 * weights[1] + rows))
        optimizer = make()
        if decay_only == "apply_gradients":
            gradients = optimizer.compute_gradients(loss)
            step = optimizer.apply_gradients(gradients, decay_var_list=weights[:1])
        elif decay_only == "minimize":
            step = optimizer.minimize(loss, decay_var_list=weights[:1])
        else:
            step = optimizer.minimize(loss)
        return run([], [step] * 3)

    return values


opt = tf.contrib.opt
AdagradW = opt.extend_with_decoupled_weight_decay(tf.train.AdagradOptimizer)
for resource in (False, True):
    for name, make, decay_only in [
        ("lars", lambda: opt.LARSOptimizer(0.5, weight_decay=0.1, eeta=0.1), None),
        ("lars_skip", lambda: opt.LARSOptimizer(0.1, skip_list=["bias"], use_nesterov=True), None),
        ("nadam", lambda: opt.NadamOptimizer(0.1), None),
        ("adamw", lambda: opt.AdamWOptimizer(0.1, 0.05), "minimize"),
        ("adamw_some", lambda: opt.AdamWOptimizer(0.1, 0.05), "apply_gradients"),
        ("momentumw", lambda: opt.MomentumWOptimizer(0.1, 0.01, 0.9), None),
        ("extended", lambda: AdagradW(0.1, learning_rate=0.05), None),
    ]:
        CASES[name + "_resource" * resource] = optimizer_case(make, resource, decay_only)


@case
def cells():
    x = constant(2, 3, 2)
    block = rnn.LSTMBlockCell(2, forget_bias=0.5, cell_clip=0.3, use_peephole=True)
    cell = rnn.OutputProjectionWrapper(rnn.MultiRNNCell([block, rnn.GRUBlockCellV2(2)]), 1)
    forward, backward = ([rnn.BasicLSTMCell(1), rnn.GRUCell(1)] for _ in range(2))
    return run(
        [
            tf.nn.dynamic_rnn(cell, x, dtype=tf.float32)[0],
            rnn.stack_bidirectional_dynamic_rnn(
                forward, backward, x, dtype=tf.float32, sequence_length=[3, 2]
            ),
        ]
    )


@case
def layer_norm_lstm():
    x = layers.embed_sequence(tf.constant([[0, 2, 1]]), 3, 2)
    cells = [rnn.LayerNormBasicLSTMCell(3), rnn.LayerNormBasicLSTMCell(1, layer_norm=False)]
    return run(tf.nn.dynamic_rnn(rnn.MultiRNNCell(cells), x, dtype=tf.float32)[0])


@case
def keras_layers():
    keras, x = tf.keras.layers, constant(1, 3, 2)
    recurrent = [
        keras.LSTM(1),
        keras.Bidirectional(keras.GRU(1)),
        keras.RNN([keras.SimpleRNNCell(1), keras.LSTMCell(1)]),
    ]
    return run(
        [
            *(layer(x) for layer in recurrent),
            keras.ConvLSTM2D(1, 1).apply(tf.reshape(x, [1, 3, 1, 1, 2])),
            keras.Lambda(lambda x: tf.layers.dense(x, 1, name="inner"))(x),
        ]
    )


@case
def batch_norm_subclass():
    class Shifted(tf.layers.BatchNormalization):
        def _moments(self, inputs, reduction_axes, keep_dims):
            mean, variance = super()._moments(inputs, reduction_axes, keep_dims=keep_dims)
            return mean + 1, variance

    return run(Shifted(fused=False)(constant(3, 2), training=True))


@case
def metrics():
    x, y = constant(5), constant(5) ** 3
    pairs = [
        tf.contrib.metrics.streaming_pearson_correlation(x, y),
        tf.contrib.metrics.streaming_concat(x),
    ]
    return run([value for value, _ in pairs], [[update for _, update in pairs]] * 2)


@case
def lookup():
    lookup = tf.contrib.lookup
    ids = lookup.index_table_from_tensor(mapping=["a", "b"], num_oov_buckets=3)
    words = lookup.index_to_string_table_from_tensor(mapping=["a", "b"])
    table = lookup.HashTable(lookup.KeyValueTensorInitializer(["x"], [7]), -1)
    return run(
        [
            ids.lookup(tf.constant(["b", "z"])),
            words.lookup(tf.constant([1, 5], tf.int64)),
            table.lookup(tf.constant(["x", "y"])),
        ]
    )


@case
def image_decoder():
    decoder = slim.tfexample_decoder
    image = tf.image.encode_png(tf.reshape(tf.cast(tf.range(12), tf.uint8), [2, 2, 3]))
    return run(
        decoder.Image().tensors_to_item(
            {"image/encoded": image, "image/format": tf.constant("png")}
        )
    )


@case
def data():
    data, seven = tf.contrib.data, tf.data.Dataset.range(7)
    transformations = [
        data.batch_and_drop_remainder(3),
        data.map_and_batch(lambda x: 2 * x, 4),
        data.sliding_window_batch(3, window_shift=2, window_stride=2),
        data.parallel_interleave(tf.data.Dataset.range, 2, sloppy=False),
        data.assert_element_shape(tf.TensorShape([])),
    ]
    padded = seven.map(tf.range).apply(data.padded_batch_and_drop_remainder(3, [None]))
    pairs = seven.map(lambda x: (x, {"a": -x})).apply(data.sliding_window_batch(6))
    total = data.reduce_dataset(seven, data.Reducer(lambda _: np.int64(1), tf.add, tf.negative))
    return run(total), [
        elements(each) for each in [*map(seven.apply, transformations), padded, pairs]
    ]


def events(folder):
    return [
        (event.step, value.tag, value.simple_value)
        for path in sorted(glob.glob(folder + "/events*"))
        for event in tf.train.summary_iterator(path)
        for value in event.summary.value
    ]


@case
def summaries():
    summary, folder = tf.contrib.summary, tempfile.mkdtemp()
    step = tf.train.create_global_step()
    with summary.create_file_writer(folder).as_default():
        summary.scalar("unrecorded", 0.0)
        with summary.always_record_summaries():
            summary.scalar("always", 1.5, family="group")
        with summary.record_summaries_every_n_global_steps(2):
            summary.scalar("even", 2.5)
        flush = summary.flush()
    run(
        [],
        [
            summary.summary_writer_initializer_op(),
            *[summary.all_summary_ops(), step.assign_add(1)] * 3,
            flush,
        ],
    )
    with tf.name_scope("scope"):
        tf.contrib.deprecated.scalar_summary("exact_tag", 1.0)
    merged = tf.Summary.FromString(run(tf.contrib.deprecated.merge_all_summaries())["outputs"])
    return sorted(events(folder)), [value.tag for value in merged.value]


@case
def hparams():
    def outcome(change):
        values = hparam.HParams(a=1, b=0.5, c="x", d=True, e=[1, 2], f=None, g=["p"])
        try:
            change(values)
        except (KeyError, TypeError, ValueError) as error:
            return type(error).__name__
        return [values.to_json(sort_keys=True), str(values), repr(values), values.get("z", 4)]

    texts = [
        "", "a=3,b=2,c=hi there,d=false", "e=[4, 5], g=[a,b]", "e=[]", "e[1]=9", "a=1.5", "a=[1]",
        "e=3", "z=1", "a=1,a=2", "d=0", "d=TRUE", "c=", "b=1e-3,", "c=gs://x/y=1", "a", "f=3",
    ]  # fmt: skip
    settings = [
        ("a", 2.0),
        ("b", 1),
        ("a", True),
        ("d", 1),
        ("c", 3),
        ("f", "k"),
        ("a", None),
        ("z", 1),
    ]
    return [
        [outcome(lambda h, text=text: h.parse(text)) for text in texts],
        [outcome(lambda h, pair=pair: h.set_hparam(*pair)) for pair in settings],
        outcome(lambda h: h.parse_json('{"b": 2, "e": [3]}').del_hparam("c")),
        outcome(lambda h: h.add_hparam("a", 2)),
        str(sorted(hparam.parse_values("a[2]=3,b=[1]", {"a": int, "b": float}).items())),
    ]


@case
def behaviour():
    variable = tf.get_variable("v", [2])
    return [
        tf.executing_eagerly(),
        variable.shape[0].value,
        variable.op.type,
        tf.cond(variable[0] > 0, lambda: variable[0], lambda: variable[1]).op.type,
        variable.value() == variable.value(),
        tf.__version__,
        tf.contrib.learn.ModeKeys.INFER == tf.estimator.ModeKeys.PREDICT,
    ]


if __name__ == "__main__":
    main(__name__)
