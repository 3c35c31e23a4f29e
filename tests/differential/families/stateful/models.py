"""Small programs around an optimizer, a schedule, a metric, a layer, a cell or a Saver."""

import os

import numpy as np
import tensorflow as tf

from tests.differential import inputs, observing
from tests.differential.families.stateful.running import api, attributes, run, var

__all__ = [
    "KeywordInitializer",
    "StateSaver",
    "averaged",
    "checkpoint",
    "contents",
    "listing",
    "measured",
    "monitored",
    "raw_loop",
    "saved",
    "scheduled",
    "stepped",
    "trained",
    "two_calls",
    "unrolled",
    "updated",
    "variables_of",
]  # fmt: skip

v1 = tf.compat.v1


def trained(optimizer, resource=False, dtype="float32", partitioner=None, **options):
    """Takes three steps on a dense and on a sparse gradient, and returns all variables."""
    with v1.variable_scope(
        "model", use_resource=resource, dtype=tf.as_dtype(dtype), partitioner=partitioner
    ):
        table, kernel = v1.get_variable("table", [4, 2]), v1.get_variable("kernel", [2, 3])
        loss = tf.reduce_sum(tf.tanh(tf.matmul(v1.nn.embedding_lookup(table, [2, 0, 2]), kernel)))
    step = optimizer.minimize(loss, v1.train.get_or_create_global_step(), **options)
    run(step, step, step)
    slots = optimizer.get_slot_names(), [x.name for x in optimizer.variables()]
    return step.name, slots, _all_values(), sorted(_keys_in_saver())


def _all_values():
    return run({x.op.name: x for x in (*v1.global_variables(), *v1.local_variables())})[0]


def _keys_in_saver():
    from tensorflow.python.training.saving import saveable_object_util

    return saveable_object_util.op_list_to_dict(v1.global_variables())


def stepped(optimizer):
    """Takes two eager steps, and returns the weight and the keys of a Checkpoint."""
    weight = tf.Variable([1.0, -2.0])
    for _ in range(2):
        optimizer.minimize(lambda: tf.reduce_sum(weight * weight), var_list=[weight])
    path = tf.train.Checkpoint(optimizer=optimizer, weight=weight).save("./ckpt")
    return weight, contents(path)


def scheduled(schedule, dtype="int64"):
    """Returns a schedule's rate at several steps."""
    step = v1.placeholder_with_default(tf.zeros([], dtype), [])
    rate = schedule(step)
    rates = [observing.session().run(rate, {step: x}) for x in (0, 1, 4, 5, 10, 11, 23)]
    return rate.name, np.array(rates)


def averaged(average, dtype="float32", **options):
    """Averages a variable and a tensor while they change."""
    with api().name_scope("scope"):
        weight = var(np.array([1, 2], dtype), **options)
        if tf.executing_eagerly():
            for _ in range(3):
                average.apply([weight.assign_add(weight) is None or weight])
            return average.average(weight), average.average_name(weight)
        doubled = tf.multiply(weight, 2, name="doubled")
        update = average.apply([weight, doubled])
    run(*[weight.assign_add(weight), update] * 3)
    restored = {key: x.name for key, x in average.variables_to_restore([weight]).items()}
    return _all_values(), average.average_name(weight), restored, update.name


def measured(metric):
    """Returns a metric before and after two updates, what they gave, and its variables."""
    value, update = metric
    return run(value, update, update, value), _all_values(), value.shape


def updated(output):
    """Returns a layer's output, with its losses and all variables after two updates."""
    run(*[v1.get_collection(v1.GraphKeys.UPDATE_OPS)] * 2)
    kept = {x.op.name: x for x in v1.global_variables() if not x.trainable}
    names = [x.name for x in v1.trainable_variables()]
    return output, run(kept), names, v1.get_collection(v1.GraphKeys.REGULARIZATION_LOSSES)


def two_calls(layer, x, **options):
    """Applies a layer object twice, and returns what it tells of itself."""
    outputs = layer.apply(x, **options), layer(x, **options)
    told = attributes(layer, "name scope_name dtype losses trainable count_params")
    names = [x.name for x in layer.trainable_variables], [x.name for x in layer.variables]
    shape = layer.compute_output_shape(
        outputs[0].shape[:1].concatenate(tf.TensorShape(x.shape)[1:])
    )
    return updated(outputs), told, names, shape, len(layer.updates)


def unrolled(cell, x):
    """Runs a cell over sequences of two lengths."""
    answer = v1.nn.dynamic_rnn(cell, x, [3, 2], dtype=x.dtype)
    return answer, cell.state_size, cell.output_size, [x.name for x in cell.trainable_weights]


def raw_loop(cell, x):
    """Returns a `loop_fn` that feeds three steps of a time-major tensor."""

    def loop(time, output, state, _):
        state = cell.zero_state(2, tf.float32) if output is None else state
        return tf.fill([2], time >= 3), x[tf.minimum(time, 2)], state, output, None

    return loop


class StateSaver:
    """Keeps a cell's states in variables, for `static_state_saving_rnn`."""

    batch_size = 2

    def __init__(self):
        self.kept = var(np.ones((2, 3), "float32"))

    def state(self, name):
        return tf.convert_to_tensor(self.kept)

    def save_state(self, name, state):
        return self.kept.assign(state)


class KeywordInitializer:
    """Fills each part of a variable with its offset, and names no `partition_info`."""

    def __call__(self, shape, **keywords):
        part = keywords["partition_info"]
        return tf.fill(shape, float(part.var_offset[0]) if part else -1.0)


def variables_of(function, **scope):
    """Calls a function in a variable scope, and returns the values of all variables."""
    with v1.variable_scope("outer", **scope):
        answer = function()
    return answer, _all_values(), v1.get_collection(v1.GraphKeys.REGULARIZATION_LOSSES)


def listing(folder="."):
    return sorted(os.path.join(path, x) for path, _, files in os.walk(folder) for x in files)


def contents(path):
    """Returns a checkpoint's values by their keys."""
    reader = tf.train.load_checkpoint(path)
    keys = reader.get_variable_to_shape_map()
    return {key: None if "OBJECT_" in key else reader.get_tensor(key) for key in keys}


def checkpoint():
    """Writes `run/model-3` from another graph, and returns its path."""
    with tf.Graph().as_default(), v1.Session() as session:
        v1.get_variable("a/w", initializer=inputs.array(4, 2))
        v1.get_variable("a/s", initializer="text", trainable=False)
        v1.get_variable(
            "p", [4], partitioner=v1.fixed_size_partitioner(2), initializer=tf.ones_initializer()
        )
        v1.train.create_global_step()
        session.run(v1.global_variables_initializer())
        return v1.train.Saver().save(session, "run/model", 3)


def saved(make_saver, times=3, **options):
    """Saves a few times, restores the last, and returns the files and the values."""
    weight = var([1.0, 2.0])
    v1.get_variable("p", [4, 2], partitioner=v1.fixed_size_partitioner(2))
    saver, session = make_saver(), observing.session()
    paths = [saver.save(session, "run/model", step, **options) for step in range(times)]
    run(weight.assign([0.0, 0.0]))
    saver.restore(session, paths[-1])
    state = tf.train.get_checkpoint_state("run")
    kept = state and list(state.all_model_checkpoint_paths)
    definition = attributes(
        saver.saver_def, "filename_tensor_name restore_op_name save_tensor_name"
    )
    return (
        paths,
        listing(),
        contents(paths[-1]),
        _all_values(),
        saver.last_checkpoints,
        kept,
        definition,
    )


def monitored(make_session):
    """Takes three steps in a session that finalizes its graph, and again after a restart."""
    found = []
    for _ in range(2):
        with tf.Graph().as_default():
            step = v1.train.get_or_create_global_step().assign_add(1)
            v1.summary.scalar("step", step * 0)
            with make_session() as session:
                found.append([session.run(step) for _ in range(3)])
    return found, [x for x in listing() if "tfevents" not in x]
