"""Builds the training step: one update from the mean loss over the global batch."""

import dataclasses
from typing import Any

import tensorflow as tf

from estimator_kit.compat.model import dropout, replicas
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import UNSPLIT_BATCH_PARAM
from model_fns import microbatches
from model_fns.forward import Forward, Pass
from model_fns.microbatches import Gradients
from model_fns.objective import Batch, Objective
from model_fns.optimizers.factory import OptimizerFactory
from model_fns.replicas import cross_shard, mean_over_replicas, replica_count
from model_fns.sparse import table_gradients

_v1 = tf.compat.v1

_FORWARDING_OPS = ("Enter", "Identity", "ReadVariableOp", "Switch")


@dataclasses.dataclass(frozen=True)
class TrainingStep:
    """The op that takes a step, the scalars to log, and the network's pass within it."""

    train_op: tf.Operation
    scalars: dict[str, tf.Tensor]
    forward_pass: Pass


def training_step(
    forward: Forward,
    objective: Objective,
    factory: OptimizerFactory,
    batch: Batch,
    params: Any,
) -> TrainingStep:
    """Adds the forward pass, the gradients, the update and the step's count to the graph."""
    optimizer, learning_rate, apply_with_rows = factory.make()
    optimizer = cross_shard(optimizer, params)
    # With this divisor, the mean of the replicas' losses is the mean over the global batch.
    mean_weights = [mean_over_replicas(tf.reduce_sum(each), params) for each in batch.weights]
    most_parts = 1 if params.get(UNSPLIT_BATCH_PARAM) else factory.microbatches
    passes = []

    def gradients_of(part: Batch, number: Any, count: Any) -> Gradients:
        inputs, labels, weights = part
        with dropout.keyed_by_step(replica_count(params), number):
            run = forward(inputs, True, params)
        passes.append(run)
        sums = objective.loss_sums(run.outputs, labels, weights)
        loss = objective.total(list(map(tf.math.divide_no_nan, sums, mean_weights)))
        replicas.mark_loss_as_mean()
        loss += run.penalty() / tf.cast(count, tf.float32)
        variables = run.trainable_variables()
        found = []
        if variables:
            # Each stage's gradients stay on its device.
            is_spread = len({variable.device for variable in variables}) > 1
            found = optimizer.compute_gradients(
                loss, variables, colocate_gradients_with_ops=is_spread
            )
        pairs = [
            (table_gradients.sparse_or_dense(gradient, variable, bool(apply_with_rows)), variable)
            for gradient, variable in found
            if gradient is not None
        ]
        if not pairs:
            raise UsageError("The network's outputs depend on no trainable variable.")
        updates = [x for x in run.updates() if not any(map(factory.is_frozen, _assigned_names(x)))]
        return Gradients(loss, pairs, updates)

    loss, pairs, updates = microbatches.accumulated(gradients_of, batch, most_parts)
    replicas.mark_loss_as_mean()  # A loop's body may be a graph of its own.
    scalars = {"loss": objective.reported(mean_over_replicas(loss, params))}
    if learning_rate is not None:
        scalars["learning_rate"] = learning_rate
    # What is logged must be read before anything that it depends on changes.
    with tf.control_dependencies(list(scalars.values())):
        if apply_with_rows and any(isinstance(x, table_gradients.Lookups) for x, _ in pairs):
            update = apply_with_rows(table_gradients.over_replicas(pairs, params))
        else:
            # The optimizer is not given the step, as some advance it and some do not.
            update = optimizer.apply_gradients(pairs)
    with tf.control_dependencies([update, *updates]):
        advance = _v1.train.get_or_create_global_step().assign_add(1)
    return TrainingStep(tf.group(advance), scalars, passes[0])


def _assigned_names(update: Any) -> list[str]:
    """Returns the names of the variables that an update such as batch norm's assigns to."""
    op = getattr(update, "op", update)
    return [replicas.name_of(_original_handle(x).op) for x in op.inputs if x.dtype == tf.resource]


def _original_handle(handle: tf.Tensor) -> tf.Tensor:
    """Follows a variable's handle back through loops and functions, to the variable."""
    if handle.op.type in _FORWARDING_OPS:
        return _original_handle(handle.op.inputs[0])
    for outer, inner in getattr(handle.graph, "captures", ()):
        if inner is handle:
            return _original_handle(outer)
    return handle
