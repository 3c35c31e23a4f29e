"""The training step: one update from the mean loss over the global batch."""

import dataclasses
from typing import Any

import tensorflow as tf

from estimator_kit.compat.model import dropout, replicas
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import UNSPLIT_BATCH_PARAM
from model_fns import microbatches
from model_fns.forward import Forward, Pass
from model_fns.microbatches import Gradients
from model_fns.objective import Objective
from model_fns.optimizers.factory import OptimizerFactory
from model_fns.replicas import cross_shard, mean_over_replicas, replica_count
from model_fns.sparse import table_gradients

_v1 = tf.compat.v1

_PASSES_ON = ("Enter", "Identity", "ReadVariableOp", "Switch")


@dataclasses.dataclass(frozen=True)
class TrainingStep:
    train_op: tf.Operation
    scalars: dict[str, tf.Tensor]
    forward_pass: Pass


def training_step(
    forward: Forward,
    objective: Objective,
    factory: OptimizerFactory,
    batch: tuple[Any, Any, Any],
    params: Any,
) -> TrainingStep:
    """`batch` holds the network's inputs, the labels and the losses' weights."""
    optimizer, learning_rate, apply_with_rows = factory.make()
    optimizer = cross_shard(optimizer, params)
    # With this divisor, the mean of the replicas' losses is the mean over the global batch.
    mean_weights = [mean_over_replicas(tf.reduce_sum(each), params) for each in batch[2]]
    count = 1 if params.get(UNSPLIT_BATCH_PARAM) else factory.microbatches
    passes = []

    def gradients_of(part: tuple[Any, Any, Any], number: Any) -> Gradients:
        inputs, labels, weights = part
        with dropout.keyed_by_step(replica_count(params), number):
            passes.append(run := forward(inputs, True, params))
        sums = objective.loss_sums(run.outputs, labels, weights)
        loss = objective.total(list(map(tf.math.divide_no_nan, sums, mean_weights)))
        replicas.mark_loss_as_mean()
        loss += run.penalty() / count
        variables = run.trainable_variables()
        # Each stage's gradients stay on its device.
        is_spread = len({variable.device for variable in variables}) > 1
        found = variables and optimizer.compute_gradients(
            loss, variables, colocate_gradients_with_ops=is_spread
        )
        pairs = [
            (table_gradients.sparse_or_dense(gradient, variable, bool(apply_with_rows)), variable)
            for gradient, variable in found
            if gradient is not None
        ]
        if not pairs:
            raise UsageError("The network's outputs depend on no trainable variable.")
        updates = [x for x in run.updates() if not any(map(factory.is_frozen, _targets(x)))]
        return Gradients(loss, pairs, updates)

    loss, pairs, updates = microbatches.accumulated(gradients_of, batch, count)
    replicas.mark_loss_as_mean()  # A loop's body may be a graph of its own.
    scalars = {"loss": mean_over_replicas(loss, params)}
    scalars |= {} if learning_rate is None else {"learning_rate": learning_rate}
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


def _targets(update: Any) -> list[str]:
    """Returns the names of the variables that an update such as batch norm's assigns to."""
    op = getattr(update, "op", update)
    return [replicas.name_of(_handle_behind(x).op) for x in op.inputs if x.dtype == tf.resource]


def _handle_behind(handle: tf.Tensor) -> tf.Tensor:
    if handle.op.type in _PASSES_ON:
        return _handle_behind(handle.op.inputs[0])
    for outer, inner in getattr(handle.graph, "captures", ()):
        if inner is handle:
            return _handle_behind(outer)
    return handle
