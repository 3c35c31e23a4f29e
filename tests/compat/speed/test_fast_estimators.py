"""A stock Estimator shows a script the same with the quick steps as without."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
import tf_keras
from google.protobuf import text_format
from tf_keras.src.engine import base_layer_v1

from estimator_kit.compat.speed import fast_estimators
from tests import support

X = np.random.default_rng(0).normal(size=(40, 3)).astype("f")


class Witness(tf.train.SessionRunHook, tf.train.CheckpointSaverListener):
    def __init__(self):
        self.seen, self.saved = [], []

    def after_create_session(self, session, coord):
        self.threads = session._config.intra_op_parallelism_threads  # noqa: SLF001

    def before_run(self, run_context):
        wanted = {
            "batch": "IteratorGetNext:0",
            "pair": ("dense/BiasAdd:0", [tf.get_collection("step")[0]]),
        }
        feeds = {"gain:0": 2.0} if len(self.seen) == 3 else None
        return tf.train.SessionRunArgs(wanted, feeds)

    def after_run(self, run_context, run_values):
        weights = run_context.session.run(tf.trainable_variables())
        self.seen.append([run_values.results, [each.copy() for each in weights]])
        weights[0][:] = 0  # It is the hook's own copy.

    def after_save(self, session, global_step_value):
        self.saved.append(global_step_value)

    def end(self, session, global_step_value=None):
        """A hook's and a listener's differ."""


def model_fn(features, labels, mode, params):
    tf.get_variable_scope().set_use_resource(params["resources"])
    tf.add_to_collection("step", tf.no_op())
    x = features * tf.placeholder_with_default(1.0, [], "gain")
    start = tf.glorot_uniform_initializer()
    x = tf.layers.dense(tf.nn.dropout(x, rate=0.3), 1, kernel_initializer=start)
    if mode == tf.estimator.ModeKeys.PREDICT:
        return tf.estimator.EstimatorSpec(mode, {"x": x})
    loss = tf.losses.mean_squared_error(labels, x)
    step = tf.train.AdagradOptimizer(0.1).minimize(loss, tf.train.get_global_step())
    return tf.estimator.EstimatorSpec(mode, None, loss, step, {"mean": tf.metrics.mean(x)})


def input_fn():
    return tf.data.Dataset.from_tensor_slices((X, X[:, :1])).shuffle(40).repeat(3).batch(8)


def all_that_shows(folder, is_fast, resources):
    # Stock's summary hook races with the step, so a longer interval would slip now and then.
    config = tf.estimator.RunConfig(str(folder), 1, save_summary_steps=1, save_checkpoints_steps=4)
    estimator = tf.estimator.Estimator(model_fn, config=config, params={"resources": resources})
    fast_estimators.choose(estimator, is_fast)
    witness = Witness()
    estimator.train(input_fn, [witness], saving_listeners=[witness])
    shown = [
        witness.seen,
        witness.saved,
        support.checkpoint(folder),
        support.scalars(folder, "loss"),
    ]
    return witness.threads, [
        *shown,
        estimator.evaluate(input_fn),
        list(estimator.predict(input_fn)),
    ]


@pytest.mark.parametrize("resources", [True, False])
def test_hooks_saves_summaries_and_seeded_results_are_the_same(tmp_path, resources):
    (threads, fast), (usual, stock) = (
        all_that_shows(tmp_path / str(x), x, resources) for x in (True, False)
    )
    assert (threads, usual, fast[1]) == (1, 0, [0, 4, 8, 12, 15])
    tf.nest.assert_same_structure(fast, stock)
    for one, other in zip(tf.nest.flatten(fast), tf.nest.flatten(stock), strict=True):
        assert type(one) is type(other)
        if one is not None:
            np.testing.assert_allclose(one, other, rtol=1e-6, atol=1e-6)
    texts = ((tmp_path / name / "graph.pbtxt").read_text() for name in ("True", "False"))
    ours, theirs = ({x.name for x in text_format.Parse(text, tf.GraphDef()).node} for text in texts)
    assert ours - theirs == {"OptionsDataset", "IteratorGetNextSync"}
    assert ours >= theirs


def test_the_switch_turns_it_off(tmp_path, monkeypatch):
    monkeypatch.setenv("ESTIMATOR_KIT_FAST", "0")
    assert all_that_shows(tmp_path, True, True)[0] == 0


def test_a_sessions_timeout_keeps_the_threads_that_can_watch_it(tmp_path):
    limited = tf.ConfigProto(operation_timeout_in_ms=60_000)
    config = tf.estimator.RunConfig(str(tmp_path), session_config=limited)
    estimator = tf.estimator.Estimator(model_fn, config=config, params={"resources": True})
    fast_estimators.choose(estimator, True)
    estimator.train(input_fn, [witness := Witness()], steps=1)
    assert witness.threads == 0


def test_a_layer_still_takes_the_base_class_of_its_mode(tmp_path):
    class Doubled(tf_keras.layers.Dense):
        def call(self, inputs):
            return 2 * super().call(inputs)

    def is_of_version_1():
        return isinstance(Doubled(1), base_layer_v1.Layer)

    found = []

    def with_layers(features, mode):
        found.extend([is_of_version_1(), is_of_version_1()])
        step = tf.train.get_global_step().assign_add(1)
        return tf.estimator.EstimatorSpec(mode, loss=tf.constant(0.0), train_op=step)

    estimator = tf.estimator.Estimator(with_layers, str(tmp_path))
    fast_estimators.choose(estimator, is_fast=True)
    for _ in range(2):
        estimator.train(lambda: tf.data.Dataset.from_tensors(X), steps=1)
        found.append(is_of_version_1())
    assert found == [True, True, False] * 2
