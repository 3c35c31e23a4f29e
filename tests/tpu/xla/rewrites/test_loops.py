"""Seeded random control flow v1, with its gradients: as While and If against as it was."""

import random

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu.library import Library
from estimator_kit.tpu.xla.rewrites import loops

pytestmark = pytest.mark.parametrize("control_flow", ["v1"], indirect=True)


def block(rng, pair, weight, flag, around):
    a, b = pair
    kinds = ["mix", "weigh", "swap"] + ["if", "flagged", "loop"] * (len(around) < 3)
    for kind in rng.choices(kinds, k=rng.randint(1, 3)):
        # TensorFlow's own gradient is malformed for a loop in a branch in a loop.
        if kind == "loop" and not ("loop" in around and "if" in around):

            def body(i, *pair):
                return i + 1, *block(rng, pair, weight, flag, [*around, "loop"])

            count = rng.randrange(3)
            _, a, b = tf.while_loop(lambda i, *_, count=count: i < count, body, (0, a, b))
        elif kind in ("if", "flagged"):

            def side(pair=(a, b)):
                return block(rng, pair, weight, flag, [*around, "if"])

            a, b = tf.cond(flag if kind == "flagged" else a[0] > b[1], side, side)
        else:
            a, b = {"mix": (tf.sin(a * b), b), "weigh": (a, tf.tanh(b * weight))}.get(kind, (b, a))
    return a, b


def functionalized(graph, outputs):
    graph_def = graph.as_graph_def(add_shapes=True)
    nodes, library = {node.name: node for node in graph_def.node}, Library(graph_def.library)
    nodes = {name: nodes[name] for name in nd.ancestors(nodes, outputs)}
    loops.functionalize(nodes, library, {}, outputs)
    made = tf.GraphDef(node=nodes.values(), versions=graph_def.versions)
    made.library.function.extend(library.functions.values())
    everything = [*made.node, *(x for each in made.library.function for x in each.node_def)]
    assert not {"Switch", "Merge", "Enter"} & {node.op for node in everything}
    for node in everything:
        node.attr.pop("_class", None)
    with tf.Graph().as_default() as new:
        tf.import_graph_def(made, name="")
    return new


@pytest.mark.parametrize("seed", range(12))
def test_values_and_gradients_stay(control_flow, seed):
    rng = random.Random(seed)
    with tf.Graph().as_default() as graph:
        x, flag = tf.placeholder(tf.float32, [3, 2], "x"), tf.placeholder(tf.bool, [], "flag")
        a, b = block(rng, (x[0], x[1]), x[2], flag, [])
        names = [each.name for each in (tf.identity(a), flag, *tf.gradients(tf.cos(a * b) + x, x))]
    new = functionalized(graph, names)
    config = tf.ConfigProto(graph_options={"rewrite_options": {"disable_meta_optimizer": True}})
    with (
        tf.Session(graph=graph, config=config) as before,
        tf.Session(graph=new, config=config) as after,
    ):
        for turn, value in enumerate(np.random.default_rng(seed).normal(size=(4, 3, 2))):
            feeds = {"x:0": value, "flag:0": turn % 2}
            for found, expected in zip(
                after.run(names, feeds), before.run(names, feeds), strict=True
            ):
                np.testing.assert_allclose(found, expected, atol=1e-6)


def test_a_draw_in_a_branch_is_the_same_for_its_gradient(control_flow):
    with tf.Graph().as_default() as graph:
        x = tf.constant(np.ones(50, np.float32))
        y = tf.cond(x[0] > 0, lambda: tf.nn.dropout(x, rate=0.5), lambda: x)
        names = [y.name, tf.gradients(tf.square(y) / 4, x)[0].name]
    with tf.Session(graph=functionalized(graph, names)) as session:
        kept, gradient = session.run(names)
    assert 0 < kept.mean() < 2
    np.testing.assert_array_equal(gradient, kept)
