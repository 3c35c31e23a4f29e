"""Rewrites a step's collectives for XLA, as stock TensorFlow cannot lower them."""

from collections.abc import Callable

import tensorflow as tf

from estimator_kit.compat.tpu import hlo
from estimator_kit.tpu import constant_folding
from estimator_kit.tpu import nodes as nd
from estimator_kit.tpu.xla.rewrites import calls, markers
from estimator_kit.tpu.xla.step import Step, is_plain


def mark(step: Step) -> None:
    """Replaces each AllToAll and CollectivePermute of a known size with a marker for XLA's own."""
    for node in [x for x in step.nodes.values() if x.op in ("AllToAll", "CollectivePermute")]:
        source = step.nodes.get(nd.producer(node.input[0]))
        gives = nd.first_spec(node, nd.dtype(node))
        specs = nd.output_specs(source, step.library.output_dtypes(source)) if source else []
        takes = specs[nd.port(node.input[0])] if specs else None
        if takes and is_plain(takes) and is_plain(gives):
            groups = constant_folding.value(step.nodes, node.input[1], f"the groups of {node.name}")
            axes = [
                nd.attr(node, f"{x}_dimension").i % max(takes.shape.rank, 1)
                for x in ("split", "concat")
            ]
            number = markers.note(step, node.op, (groups.tolist(), *axes), [takes], [gives])
            inputs = [node.input[0], *nd.control_inputs(node)]
            step.nodes[node.name] = markers.node(step, number, node.name, inputs)


def rewrite(step: Step, has_all_reduce: bool) -> None:
    """Makes all-reduces of the collectives that `mark` has left.

    Without XlaAllReduce, the result shows what lowers, and must not be compiled.
    """
    for node in step.all_nodes():
        if node.op in ("AllToAll", "CollectivePermute"):
            specs = [tf.TensorSpec(None, nd.dtype(node)), tf.TensorSpec([None, None], tf.int32)]
            calls.call_instead(step, node, _exchange(node, step.replicas), specs)
    for node in step.all_nodes():
        if node.op == "CrossReplicaSum" and has_all_reduce:
            node.op = "XlaAllReduce"
            node.attr["reduce_op"].s, node.attr["mode"].s = b"Add", b"CrossReplica"
        elif node.op == "CrossReplicaSum":
            node.op = "Identity"
            del node.input[1]


def _exchange(node: nd.Node, replicas: int) -> Callable[[tf.Tensor, tf.Tensor], tf.Tensor]:
    """Returns a function that does what the op does, through a sum of one-hot rows."""

    def of_all_replicas(value: tf.Tensor) -> tf.Tensor:
        shape = tf.concat([[replicas], tf.shape(value)], 0)
        own = tf.scatter_nd([[hlo.replica_id()]], [value], shape)
        return tf.raw_ops.CrossReplicaSum(input=own, group_assignment=[list(range(replicas))])

    def permuted(value: tf.Tensor, pairs: tf.Tensor) -> tf.Tensor:
        is_target = tf.cast(tf.math.equal(pairs[:, 1], hlo.replica_id()), tf.int32)
        sent = tf.gather(of_all_replicas(value), tf.reduce_sum(pairs[:, 0] * is_target))
        return tf.where(tf.reduce_sum(is_target) > 0, sent, tf.zeros_like(sent))

    def all_to_all(value: tf.Tensor, groups: tf.Tensor) -> tf.Tensor:
        count, axis = node.attr["split_count"].i, node.attr["split_dimension"].i
        is_own = tf.math.equal(tf.reshape(groups, [-1]), hlo.replica_id())
        place = tf.argmax(tf.cast(is_own, tf.int32), output_type=tf.int32)
        sent = tf.gather(of_all_replicas(value), tf.gather(groups, place // count))
        stacked_axis = axis + 1 if axis >= 0 else axis  # `sent` has a new first axis.
        blocks = tf.stack(tf.split(sent, count, stacked_axis))
        received = tf.unstack(tf.gather(blocks, place % count), count)
        return tf.concat(received, node.attr["concat_dimension"].i)

    return all_to_all if node.op == "AllToAll" else permuted
