"""Cases for `tf.contrib`'s optimizers, images, distributions and more. This is 1.x code."""

import numpy as np
import tensorflow as tf
from recording import case, constant, main, numbers, run, with_gradients
from tensorflow.contrib import distributions, image, layers, opt
from tensorflow.contrib.image.python.ops import distort_image_ops
from tensorflow.contrib.layers.python.ops import sparse_feature_cross_op


@case
def optimizers():
    plain = tf.train.GradientDescentOptimizer(0.1)
    every = {
        "ada_max": opt.AdaMaxOptimizer(0.1),
        "adam_gs": opt.AdamGSOptimizer(tf.train.get_or_create_global_step(), 0.1),
        "add_sign": opt.AddSignOptimizer(0.1),
        "lazy": opt.LazyAdamOptimizer(0.1),
        "moving": opt.MovingAverageOptimizer(plain, 0.5),
        "power_sign": opt.PowerSignOptimizer(0.1),
        "scaled": tf.contrib.mixed_precision.LossScaleOptimizer(
            plain, tf.contrib.mixed_precision.ExponentialUpdateLossScaleManager(8, 1)
        ),
        "v2": tf.contrib.optimizer_v2.AdamOptimizer(0.1),
    }
    steps = []
    for name, optimizer in every.items():
        weights = tf.get_variable(name, [3, 1])
        used = tf.gather(weights, [0, 2]) if name in ("lazy", "ada_max") else weights
        steps.append(optimizer.minimize(tf.reduce_sum(tf.sin(used)), var_list=[weights]))
    found = run([], steps * 2)["variables"]
    return {name: x if name in every else x.shape for name, x in found.items()}


@case
def images():
    x = constant(2, 4, 3, 3)
    warp = 4 * constant(2, 5, 2) + 1
    moved = [
        image.rotate(x, [0.3, -1.0], "BILINEAR"),
        image.translate(x, [1, -1]),
        image.transform(x[0], [1, 0.2, 0, 0, 1.1, 0, 0, 0], output_shape=[2, 2]),
        image.dense_image_warp(x, constant(2, 4, 3, 2)),
        tf.contrib.resampler.resampler(x, warp),
    ]
    colours = distort_image_ops.adjust_hsv_in_yiq(x[0], 0.7, 1.3, 0.8)
    distances = numbers("distances", [4, 3])
    matches = [image.bipartite_match(distances, *each) for each in ([-1], [2], [4, 1], [0])]
    return with_gradients(moved, x, warp), run([colours, matches])


@case
def densities():
    x, bijectors = constant(2, 2), distributions.bijectors
    normal = distributions.Normal(x[0], 1.0)
    diagonal = distributions.MultivariateNormalDiag(x[0], tf.exp(x[1]))
    triangular = distributions.MultivariateNormalTriL(x[1], [[1.0, 0.0], [0.5, 2.0]])
    mixture = distributions.Mixture(distributions.Categorical(x[0]), [diagonal, triangular])
    chain = bijectors.Chain([bijectors.Exp(), bijectors.AffineScalar(1.0, 2.0)])
    values = [
        *(each.log_prob(x) for each in (normal, diagonal, triangular, mixture)),
        distributions.TransformedDistribution(normal, chain).log_prob(tf.exp(x)),
        distributions.RelaxedOneHotCategorical(0.5, x).log_prob(tf.nn.softmax(x)),
        distributions.OneHotCategorical(x).log_prob([0, 1]),
        distributions.Poisson(tf.exp(x)).log_prob(2.0),
        distributions.Logistic(x, 2.0).cdf(0.1),
        distributions.kl_divergence(diagonal, triangular),
        distributions.percentile(x, 30),
        triangular.entropy(),
    ]
    return with_gradients(values, x)


def quantized(rewrite, is_training):
    x = layers.conv2d(
        constant(2, 3, 3, 1),
        2,
        2,
        normalizer_fn=layers.batch_norm,
        normalizer_params={"is_training": is_training, "fused": True, "decay": 0.5},
        activation_fn=tf.nn.relu6,
    )
    outputs = tf.identity(layers.fully_connected(layers.flatten(x), 2))
    rewrite()
    kinds = [op.type for op in tf.get_default_graph().get_operations()]
    found = run(outputs)
    return found["outputs"], sorted(found["variables"]), kinds.count("FakeQuantWithMinMaxVars")


@case
def quantized_training():
    return quantized(tf.contrib.quantize.create_training_graph, True)


@case
def quantized_evaluation():
    return quantized(tf.contrib.quantize.create_eval_graph, False)


@case
def jit():
    from tensorflow.contrib.compiler import jit

    with jit.experimental_jit_scope():
        y = tf.tanh(tf.layers.dense(constant(2, 2), 2))
    return y.op.get_attr("_XlaCompile"), with_gradients(y)


@case
def crosses():
    words = tf.string_split(["a b", "", "c", "d e f"])
    ids = tf.SparseTensor([[0, 0], [0, 1], [1, 0], [3, 0]], np.int64([5, -7, 1, 2**40]), [4, 2])
    dense = tf.constant([["x", "y"]] * 4)
    found = [
        sparse_feature_cross_op.sparse_feature_cross(columns, *settings)
        for columns in ([words, ids], [ids, dense, words])
        for settings in ([False], [True, 0], [True, 1000], [True, 1000, None, 17])
    ]
    return run(found)


@case
def columns():
    features = {
        "x": constant(3, 1),
        "word": tf.string_split(["a b", "c", "a"]),
        "id": tf.constant([[1], [7], [2]], tf.int64),
    }
    x = layers.real_valued_column("x")
    buckets = layers.bucketized_column(x, [-0.2, 0.2])
    hashed = layers.sparse_column_with_hash_bucket("word", 5)
    known = layers.sparse_column_with_keys("word", ["a", "b"])
    wrapped = layers.sparse_column_with_integerized_feature("id", 4)
    crossed = layers.crossed_column([hashed, buckets], 7)
    deep = [x, buckets, layers.one_hot_column(known), layers.one_hot_column(wrapped)]
    deep += [layers.embedding_column(each, 2) for each in (hashed, crossed)]
    wide = layers.weighted_sum_from_feature_columns(dict(features), [x, crossed, wrapped], 1)[0]
    core = tf.feature_column.linear_model(dict(features), [hashed, crossed])
    return with_gradients([layers.input_from_feature_columns(dict(features), deep), wide, core])


@case
def edited_graphs():
    x = constant(2)
    y = tf.sin(x) * tf.get_variable("w", [2])
    replaced = tf.contrib.graph_editor.graph_replace(y, {x: 3 * x})
    other, total = tf.Graph(), tf.reduce_sum(x)
    copied = tf.contrib.copy_graph.copy_op_to_graph(total, other, [])
    return with_gradients(replaced, x), tf.Session(graph=other).run(copied)


@case
def small_families():
    x = constant(2, 3)
    return with_gradients(
        [
            tf.contrib.sparsemax.sparsemax(x),
            tf.contrib.nn.scaled_softplus(x, 0.5),
            tf.contrib.signal.frame(x, 2, 1),
            tf.contrib.integrate.odeint_fixed(lambda y, t: -y, x, [0.0, 0.5]),
            tf.contrib.framework.with_shape([2, 3], x),
            layers.bow_encoder([[1, 2]], 4, 2, sparse_lookup=False),
        ],
        x,
    )


if __name__ == "__main__":
    main(__name__)
