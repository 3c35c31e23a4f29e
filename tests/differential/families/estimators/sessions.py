"""Runs hooks, input functions and warm starts in small sessions."""

import glob
import os

import numpy as np
import pandas as pd
import tensorflow as tf

from tests.differential.families.estimators import columns

v1 = tf.compat.v1


def hooked(make_hook, stride=1, runs=6):
    """Returns the steps that a session takes with a hook, and the files and events of the hook."""
    with tf.Graph().as_default():
        step = v1.assign_add(v1.train.create_global_step(), stride)
        fed = v1.placeholder_with_default(1.0, [], "fed")
        v1.summary.scalar("shown", fed)
        v1.add_to_collection(v1.GraphKeys.SAVERS, v1.train.Saver(max_to_keep=None))
        hook, steps = make_hook(), []
        with v1.train.SingularMonitoredSession([hook], config=columns.plain_config()) as session:
            while len(steps) < runs and not session.should_stop():
                steps.append(session.run([step, fed]))
    v1.summary.FileWriterCache.clear()
    events = [
        (event.step, [each.tag for each in event.summary.value])
        for path in glob.glob("out/*tfevents*")
        for event in v1.train.summary_iterator(path)
    ]
    files = sorted(x for x in glob.glob("out/*") if "tfevents" not in x)
    return steps, repr(events), files, getattr(hook, "final_ops_values", None)


def raised(function):
    """Returns the name of the error that a function raises."""
    try:
        function()
    except Exception as error:
        return type(error).__name__
    return None


def logged(hook_class, **options):
    """Returns the values that a logging hook formats."""
    seen = []
    hooked(lambda: hook_class({"fed": "fed"}, formatter=seen.append, **options))
    return seen


def listened(listener_class):
    """Returns the steps of the saves that a listener is told of. It stops training at step 3."""
    seen = []

    class Listener(listener_class):
        def after_save(self, session, step):
            seen.append(step)
            return step >= 3

    return hooked(
        lambda: v1.train.CheckpointSaverHook("out", None, 2, listeners=[Listener()])
    ), seen


def observed(hook_class, arguments_class):
    """Returns what a hook of one's own is given after each step."""
    seen = []

    class Hook(hook_class):
        def before_run(self, context):
            return arguments_class({"fed": "fed:0"}, {"fed:0": len(seen)})

        def after_run(self, context, values):
            seen.append(values.results)

    return hooked(Hook, runs=2), seen


def triggered(timer):
    found = []
    for step in (0, 1, 2, 2, 5, 6):
        found.append(timer.should_trigger_for_step(step))
        if found[-1]:
            found.append(timer.update_last_triggered_step(step)[1])
    return found, timer.last_triggered_step()


def iterated(iterate, **options):
    """Returns the checkpoints that an iterator yields. Each of the first two brings another."""
    found = []
    with tf.Graph().as_default():
        v1.Variable(0)
        with columns.started() as session:
            saver = v1.train.Saver()
            saver.save(session, "out/model", 0, write_meta_graph=False)
            for path in iterate("out", timeout=0, **options):
                found.append(os.path.basename(path))
                if len(found) < 3:
                    saver.save(session, "out/model", len(found), write_meta_graph=False)
    return found


def arrays():
    return {"b": np.arange(5.0), "a": np.arange(10, dtype="int32").reshape(5, 2)}


def frame():
    return pd.DataFrame({"f": np.arange(5.0), "i": np.arange(5), "s": list("abcde")})


def batches(input_fn):
    """Returns up to four batches of an input_fn."""
    found = []
    with tf.Graph().as_default():
        batch = input_fn()
        with v1.train.SingularMonitoredSession(config=columns.plain_config()) as session:
            while len(found) < 4:
                found.append(session.run(batch))
    return found


def warmed(start, names=("table",)):
    """Returns variables of three rows, after `start` has been given a checkpoint."""
    checkpoint = columns.table_in_a_checkpoint()
    with tf.Graph().as_default():
        made = [v1.get_variable(x, [3, 2], initializer=v1.ones_initializer()) for x in names]
        start(checkpoint)
        with v1.Session() as session:
            session.run([v1.global_variables_initializer(), v1.tables_initializer()])
            return session.run(made)


def vocabularies(info_class, **options):
    new, old = columns.lines("c", "new", "a", path="new.txt"), columns.lines("a", "b", "c")
    return {"table": info_class(new, 3, 0, old, **options)}


def warm_model(features, labels, mode):
    """A model_fn whose `table` is in no checkpoint of its own, but is started in each session."""
    table = v1.get_variable("table", [3, 2], initializer=v1.ones_initializer())
    total = v1.get_variable("total", initializer=0.0)
    step = v1.train.get_global_step()
    train_op = tf.group(total.assign_add(tf.reduce_sum(table)), step.assign_add(1))

    class Start(tf.estimator.SessionRunHook):
        def after_create_session(self, session, coordinator):
            session.run(table.initializer)

    nothing = tf.constant([], tf.string)
    scaffold = v1.train.Scaffold(
        saver=v1.train.Saver([total, step]), ready_op=nothing, ready_for_local_init_op=nothing
    )
    return tf.estimator.EstimatorSpec(
        mode, None, tf.constant(0.0), train_op, training_hooks=[Start()], scaffold=scaffold
    )


def with_scope(scope, function):
    with scope:
        return function()


class Unrelated:
    """Has the methods of an optimizer, but not its class."""

    def __init__(self, optimizer):
        self._optimizer = optimizer

    def __getattr__(self, name):
        return getattr(self._optimizer, name)


def graphed(function):
    with tf.Graph().as_default():
        return function()
