"""Cases for `tf.contrib`'s rarer kernels. This is 1.x code.

With the argument `write`, it stores a graph that has all that can be stored.
"""

import os
import sys

import numpy as np
import tensorflow as tf
from recording import case, constant, main, numbers, run, with_gradients
from tensorflow.contrib import framework, image, text
from tensorflow.contrib.boosted_trees.python.ops import quantile_ops
from tensorflow.contrib.factorization.python.ops import gen_factorization_ops as factorization
from tensorflow.contrib.input_pipeline.python.ops import input_pipeline_ops
from tensorflow.contrib.libsvm.python.ops import libsvm_ops
from tensorflow.contrib.nearest_neighbor.python.ops import nearest_neighbor_ops
from tensorflow.contrib.periodic_resample import periodic_resample
from tensorflow.contrib.reduce_slice_ops.python.ops import reduce_slice_ops as slices

GRAPH = os.path.join(os.path.dirname(__file__), "../fixtures/rarer_kernels.pb")


def several_runs(outputs, times):
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        return [session.run(outputs) for _ in range(times)]


def fails(session, op):
    try:
        session.run(op)
    except tf.errors.InvalidArgumentError:
        return True
    return False


def normal_equations():
    dir(tf.contrib.factorization)  # 1.15 loads the kernels with this.
    # They are in no order. One row is long, and one is empty.
    places = np.int64([[3, 0], [0, 4], [0, 1], [1, 1], [0, 0], [0, 2], [0, 3]])
    factors, values = constant(5, 2), numbers("values", [7])
    weights = [abs(numbers("weights", [size])) for size in (4, 5, 7)]
    sums = factorization.wals_compute_partial_lhs_and_rhs
    return [
        *sums(factors, weights[1], 0.1, weights[0], places, values, [], 4, False),
        *sums(factors, [], 0.2, [], places[:, ::-1], values, weights[2], 4, True),
        factorization.masked_matmul(constant(4, 2), factors, places, False, True),
        factorization.masked_matmul(constant(2, 4), constant(2, 5), places, True, False),
    ]


def areas():
    snake = np.ones([5, 5], bool)
    snake[1, :4] = snake[3, 1:] = False
    levels = np.int32(1.4 * numbers("levels", [2, 5, 6]) + 1.4)
    pictures = [snake, levels, [["a", "", "a"], ["a", "b", "a"]], np.zeros([2, 2])]
    return [image.connected_components(each) for each in pictures]


def reduced_slices():
    x, pairs = constant(4, 2), [[0, 2], [1, 9], [2, 2], [3, 1]]
    kernels = [getattr(slices, "reduce_slice_" + name) for name in ("sum", "prod", "max", "min")]
    return [kernel(x, pairs, 0) for kernel in kernels]


@case
def slices_of_other_shapes():
    """1.15 stated wrong static shapes for these, so they are not stored."""
    outputs = [
        slices.reduce_slice_max(tf.range(5), [[1, 9], [2, 2]], 0),
        slices.reduce_slice_sum(constant(4, 2), [0, 1, 4], 0),
        slices.reduce_slice_sum(constant(2, 3, 2), [[0, 2], [1, 3]], 1),
    ]
    return run(outputs)


def libsvm_rows():
    lines = [["1 1:3.4 2:0.5", " -1\t3:1e-2  0:4 "], ["1", "0 5:1"]]
    features, labels = libsvm_ops.decode_libsvm(lines, 6)
    whole, fractions = libsvm_ops.decode_libsvm(["0.5 1:3"], 2, tf.int32, tf.float64)
    return [
        features.indices,
        features.values,
        features.dense_shape,
        labels,
        whole.values,
        fractions,
    ]


def others():
    products = numbers("products", [2, 9])
    products[0, 1] = 0
    probe = nearest_neighbor_ops.hyperplane_lsh_probes
    return [
        *probe(products[1:], 3, 3, 14),
        *probe(products, 3, 3, 3),
        quantile_ops.bucketize_with_input_boundaries([[0.0, 1.0], [2.0, 3.0]], [1.0, 2.0, 2.0]),
        quantile_ops.bucketize_with_input_boundaries([0, 1, 2, 3], [0.5, 2.5]),
        tf.decode_raw(tf.contrib.ffmpeg.encode_audio(constant(3, 2), "wav", 8000), tf.uint8),
    ]


def skip_grams():
    words = tf.constant(list("abcdefg"))
    return [
        *text.skip_gram_sample(words, 1, 3, seed=9),
        *text.skip_gram_sample(tf.range(9), 0, 2, 2, 4, emit_self_as_target=True, seed=3),
    ]


@case
def values():
    return run([normal_equations(), areas(), reduced_slices(), libsvm_rows(), others()])


@case
def resampled():
    inputs = [constant(2, 2, 8), constant(3, 4), constant(1, 2, 1, 12)]
    shapes = [[4, 4, None], [6, None], [1, 4, 3, None]]
    outputs = [periodic_resample(x, shapes[index]) for index, x in enumerate(inputs)]
    cut = periodic_resample(np.arange(12).reshape(3, 4), [5, None])
    return with_gradients(outputs, *inputs), run(cut), [each.shape.as_list() for each in outputs]


@case
def seeded_skip_grams_go_on_alike():
    return several_runs(skip_grams(), 3)


@case
def skip_grams_in_a_dataset():
    sentences = tf.data.Dataset.from_tensor_slices(np.arange(12).reshape(3, 4))
    pairs = sentences.map(lambda words: text.skip_gram_sample(words, 1, 3, seed=9))
    return several_runs(pairs.make_one_shot_iterator().get_next(), 3)


@case
def next_names():
    name = input_pipeline_ops.seek_next(["a", "b", "c"])
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        return [(session.run(name), session.run(tf.global_variables()[0])) for _ in range(7)]


@case
def zeros():
    variables = [tf.Variable(constant(2, 1), use_resource=each) for each in (False, True)]
    fill = [framework.zero_initializer(each).op for each in variables]
    with tf.Session() as session:
        session.run(fill)
        return session.run(variables), [fails(session, each) for each in fill]


@case
def bad_input():
    lines = ("1.5 1:2", "1 3", "1 -1:2", "1 a:2", "1 1:2:3", "1 1:2")
    ops = [libsvm_ops.decode_libsvm([line], 6) for line in lines]
    ops += [text.skip_gram_sample(tf.range(3), *reach) for reach in ([-1, 2], [2, 1], [1, 1])]
    ops.append(quantile_ops.bucketize_with_input_boundaries([1.0], [2.0, 1.0]))
    ops.append(periodic_resample(np.zeros([2, 4]), [None, 2]))
    with tf.Session() as session:
        return [fails(session, each) for each in ops]


def write():
    x, warp = constant(1, 2, 2, 4), constant(1, 2, 2) + 1
    moved = [periodic_resample(x, [1, 4, 4, None]), tf.contrib.resampler.resampler(x, warp)]
    outputs = [*moved, *tf.gradients([tf.sin(each) for each in moved], [x, warp])]
    outputs += image.bipartite_match(constant(3, 2), 3.0, top_k=1)
    for build in (normal_equations, areas, reduced_slices, libsvm_rows, others, skip_grams):
        outputs += build()
    for index, each in enumerate(outputs):
        tf.identity(each, f"output_{index:02}")
    graph_def = tf.train.export_meta_graph(strip_default_attrs=True).graph_def
    with open(GRAPH, "wb") as file:
        file.write(graph_def.SerializeToString())


@case
def stored():
    dir(tf.contrib.factorization), dir(tf.contrib.resampler), dir(tf.contrib.ffmpeg)
    with open(GRAPH, "rb") as file:
        graph_def = tf.GraphDef.FromString(file.read())
    names = sorted(node.name + ":0" for node in graph_def.node if node.name.startswith("output_"))
    return several_runs(tf.import_graph_def(graph_def, return_elements=names), 2)


if __name__ == "__main__":
    write() if sys.argv[1] == "write" else main(__name__)
