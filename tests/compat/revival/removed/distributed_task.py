"""One process of a distributed run: `distributed_task.py SCENARIO FOLDER`, placed by TF_CONFIG.

It prints its findings as JSON on its last line.
"""

import json
import socket
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import tensorflow as tf

import estimator_kit

estimator_kit.install()
v1 = tf.compat.v1

STEPS, BATCH, RATE = 12, 8, 0.1
X = np.random.default_rng(0).normal(size=(STEPS * BATCH, 3)).astype(np.float32)
Y = X @ np.float32([[1], [-2], [3]]) + np.float32(0.5)
TWO_CPUS = v1.ConfigProto(device_count={"CPU": 2}, allow_soft_placement=True)
TASK_TYPE = tf.distribute.cluster_resolver.TFConfigClusterResolver().task_type

findings = {}


def input_fn(input_context=None):
    """Shares out each global batch, so that every replica sees different rows."""
    rows = tf.data.Dataset.from_tensor_slices(({"x": X}, Y))
    if input_context is None:
        return rows.batch(BATCH)
    rows = rows.shard(input_context.num_input_pipelines, input_context.input_pipeline_id)
    return rows.batch(input_context.get_per_replica_batch_size(BATCH))


def model_fn(features, labels, mode, config):
    findings[f"{mode}_place"] = [
        config.task_type,
        config.is_chief,
        config.num_worker_replicas,
        config.num_ps_replicas,
    ]
    findings[f"{mode}_replicas"] = tf.distribute.get_strategy().num_replicas_in_sync
    outputs = v1.layers.dense(features["x"], 1, kernel_initializer=v1.zeros_initializer())
    findings["weights_on_ps"] = "/job:ps" in v1.trainable_variables()[0].device
    loss = v1.losses.mean_squared_error(labels, outputs)
    train_op = None
    if mode == tf.estimator.ModeKeys.TRAIN:
        train_op = v1.train.GradientDescentOptimizer(RATE).minimize(
            loss, v1.train.get_global_step()
        )
    metrics = {"error": v1.metrics.mean_squared_error(labels, outputs)}
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=train_op, eval_metric_ops=metrics)


class NoteSaves(tf.estimator.CheckpointSaverListener):
    def after_save(self, session, global_step_value):
        findings["last_save"] = int(global_step_value)


def run_config(model_dir, **options):
    return tf.estimator.RunConfig(str(model_dir), save_checkpoints_steps=1000, **options)


def two_devices():
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    return tf.distribute.MirroredStrategy(["/cpu:0", "/cpu:1"])


def train_and_evaluate(estimator, train_input_fn=input_fn, hooks=()):
    return tf.estimator.train_and_evaluate(
        estimator,
        tf.estimator.TrainSpec(train_input_fn, STEPS, hooks, saving_listeners=[NoteSaves()]),
        tf.estimator.EvalSpec(input_fn, steps=None, start_delay_secs=0, throttle_secs=0.2),
    )


def mirrored(folder):
    strategy = two_devices()

    def config(name):
        return run_config(
            folder / name,
            train_distribute=strategy,
            eval_distribute=strategy,
            session_config=TWO_CPUS,
        )

    estimator = tf.estimator.Estimator(model_fn, config=config("train"))
    findings["error"] = float(estimator.train(input_fn).evaluate(input_fn)["error"])
    train_and_evaluate(tf.estimator.Estimator(model_fn, config=config("train_and_evaluate")))

    canned = tf.estimator.LinearEstimator(
        tf.estimator.RegressionHead(),
        [tf.feature_column.numeric_column("x", 3)],
        optimizer=lambda: tf.keras.optimizers.legacy.SGD(RATE),
        config=config("canned"),
    )
    train_and_evaluate(canned)

    model = tf.keras.Sequential(
        [tf.keras.Input(3, name="x"), tf.keras.layers.Dense(1, kernel_initializer="zeros")]
    )
    model.compile(tf.keras.optimizers.legacy.SGD(RATE), "mse")
    train_and_evaluate(tf.keras.estimator.model_to_estimator(model, config=config("keras")))


def collective(folder):
    if TASK_TYPE == "evaluator":
        # An evaluator's strategy cannot be copied in eager mode, on any TensorFlow.
        v1.disable_eager_execution()
    config = run_config(folder, train_distribute=tf.distribute.MultiWorkerMirroredStrategy())
    train_and_evaluate(tf.estimator.Estimator(model_fn, config=config))


def collective_train(folder):
    """Trains in two calls, with a chief that is slow to write the checkpoint between them."""

    class SlowChief(v1.train.SessionRunHook):
        def end(self, session):
            if TASK_TYPE == "chief":
                time.sleep(1.5)

    config = run_config(
        folder,
        train_distribute=tf.distribute.MultiWorkerMirroredStrategy(),
        eval_distribute=tf.distribute.MirroredStrategy(["/cpu:0"]),
    )
    estimator = tf.estimator.Estimator(model_fn, config=config)
    half = STEPS // 2
    estimator.train(input_fn, steps=half, hooks=[SlowChief()])
    estimator.train(lambda input_context: input_fn(input_context).skip(half), steps=half)
    findings["error"] = float(estimator.evaluate(input_fn)["error"])


def parameter_servers(folder, **options):
    class TakeTurns(v1.train.SessionRunHook):
        """The worker runs the first half and the chief the second, so the result is exact."""

        def begin(self):
            self.step = v1.train.get_global_step()
            # A worker that finds the variables uninitialized sleeps for 30 seconds.
            while not is_chief and not (folder / "ready").exists():
                time.sleep(0.05)

        def after_create_session(self, session, coord):
            (folder / "ready").touch()
            while is_chief and session.run(self.step) < STEPS // 2:
                time.sleep(0.05)

    def own_half():
        batches = input_fn()
        return batches.skip(STEPS // 2) if is_chief else batches.take(STEPS // 2)

    is_chief = TASK_TYPE == "chief"
    config = run_config(folder, experimental_max_worker_delay_secs=0, **options)
    train_and_evaluate(tf.estimator.Estimator(model_fn, config=config), own_half, [TakeTurns()])


def parameter_server_strategy(folder):
    options = {}
    if TASK_TYPE == "evaluator":
        options = {"eval_distribute": two_devices(), "session_config": TWO_CPUS}
    strategy = v1.distribute.experimental.ParameterServerStrategy()
    parameter_servers(folder, train_distribute=strategy, **options)


def standalone_client(folder):
    v1.disable_eager_execution()
    with socket.socket() as first, socket.socket() as second:
        cluster = {}
        for job, free in (("chief", first), ("ps", second)):
            free.bind(("127.0.0.1", 0))
            cluster[job] = [f"127.0.0.1:{free.getsockname()[1]}"]
    _servers = [tf.distribute.Server(cluster, job) for job in cluster]
    strategy = v1.distribute.experimental.ParameterServerStrategy()
    remote = SimpleNamespace(
        train_distribute=strategy, eval_distribute=None, remote_cluster=cluster
    )
    config = run_config(folder, experimental_distribute=remote)
    train_and_evaluate(tf.estimator.Estimator(model_fn, config=config))


if __name__ == "__main__":
    globals()[sys.argv[1]](Path(sys.argv[2]))
    print(json.dumps(findings))
