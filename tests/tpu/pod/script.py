"""A legacy script that knows nothing of pods: `script.py ADDRESS FOLDER CASE...`."""

import contextlib
import json
import os
import sys
import time

import numpy as np
import tensorflow.compat.v1 as tf

tpu, Modes = tf.estimator.tpu, tf.estimator.ModeKeys
Pipeline = tpu.InputPipelineConfig
BATCH = 16
X = np.random.RandomState(0).randn(BATCH * 5, 6).astype(np.float32)
Y = np.float32(np.sin(X[:, :1]) + X[:, 1:2])
IDS = np.arange(len(X)) * 7 % 11


def own_rows(params, is_read_once):
    """Each core gets the same rows on any number of hosts."""
    rows = tf.data.Dataset.from_tensor_slices(({"x": X, "id": IDS, "row": np.arange(len(X))}, Y))
    _, host, hosts, _ = params["context"].current_input_fn_deployment()
    return rows if is_read_once else rows.batch(BATCH // hosts).shard(hosts, host).unbatch()


def with_sparse_ids(features, labels):
    ids = tf.sparse.from_dense(features["id"][:, None] + 1)
    return {"x": features["x"], "id": ids}, labels


class Case:
    pipeline, embedding, seed = Pipeline.PER_HOST_V2, None, 1

    def input_fn(self, params):
        rows = own_rows(params, self.pipeline == Pipeline.BROADCAST).repeat()
        return rows.batch(params["batch_size"], drop_remainder=True)

    def network(self, features):
        # Without a seed of its own, an initializer's depends on the number of ops before it.
        with tf.variable_scope("net", initializer=tf.glorot_uniform_initializer(seed=2)):
            return tf.layers.dense(tf.layers.dense(features["x"], 5, tf.tanh), 1)

    def model_fn(self, features, labels, mode, params):
        outputs = self.network(features)
        if mode == Modes.PREDICT:
            return tpu.TPUEstimatorSpec(mode, predictions={"y": outputs, "x": features["x"]})
        loss = tf.losses.mean_squared_error(labels, outputs)
        if mode == Modes.EVAL:
            return tpu.TPUEstimatorSpec(mode, loss=loss, eval_metrics=(metrics, [labels, outputs]))
        optimizer = tf.tpu.CrossShardOptimizer(tf.train.MomentumOptimizer(0.05, 0.9))
        step = tf.train.get_global_step()

        def report(steps, losses):
            with tf.compat.v2.summary.create_file_writer(params["folder"]).as_default():
                return tf.compat.v2.summary.scalar("mean", tf.reduce_mean(losses), steps[0])

        train_op = optimizer.minimize(loss, step)
        host_call = report, [step[None], loss[None]]
        return tpu.TPUEstimatorSpec(mode, loss=loss, train_op=train_op, host_call=host_call)

    def estimator(self, address, folder):
        config = tpu.RunConfig(
            master=address,
            model_dir=folder,
            tf_random_seed=self.seed,
            save_checkpoints_secs=600,
            tpu_config=tpu.TPUConfig(5, per_host_input_for_training=self.pipeline),
        )
        return tpu.TPUEstimator(
            self.model_fn,
            config=config,
            params={"folder": folder},
            train_batch_size=BATCH,
            eval_batch_size=BATCH,
            predict_batch_size=BATCH,
            export_to_tpu=False,
            embedding_config_spec=self.embedding,
        )

    def run(self, estimator):
        estimator.train(self.input_fn, max_steps=20)
        return {}


def metrics(labels, outputs):
    seen = tf.metrics.true_positives(tf.ones_like(labels), tf.ones_like(labels))
    return {"seen": seen, "label": tf.metrics.mean(labels), "output": tf.metrics.mean(outputs)}


class Everything(Case):
    def run(self, estimator):
        for steps in (10, 20):
            estimator.train(self.input_fn, max_steps=steps)
            found = estimator.evaluate(self.input_fn, steps=5)
        receiver = tf.estimator.export.build_parsing_serving_input_receiver_fn(
            {"x": tf.io.FixedLenFeature([6], tf.float32)}
        )
        export = estimator.export_saved_model(os.path.join(estimator.model_dir, "export"), receiver)
        return {"export": export.decode(), **{name: float(x) for name, x in found.items()}}


class Unsharded(Everything):
    def input_fn(self, params):
        rows = tf.data.Dataset.from_tensor_slices(({"x": X}, Y)).shuffle(len(X)).repeat()
        return rows.batch(params["batch_size"], drop_remainder=True)


class UnshardedHostBatches(Case):
    pipeline, input_fn = Pipeline.PER_HOST_V1, Unsharded.input_fn


class InTurns(Case):
    def run(self, estimator):
        training = tf.estimator.TrainSpec(self.input_fn, 20)
        receiver = tf.estimator.export.build_raw_serving_input_receiver_fn
        serve = lambda: receiver({"x": tf.placeholder(tf.float32, [None, 6])})()  # noqa: E731
        evaluation = tf.estimator.EvalSpec(
            self.input_fn, 5, exporters=tf.estimator.BestExporter("best", serve), throttle_secs=0
        )
        return float(tf.estimator.train_and_evaluate(estimator, training, evaluation)[0]["output"])


class Predicts(Case):
    pipeline = Pipeline.BROADCAST  # TPUEstimator allows no other on several hosts.

    def run(self, estimator):
        def input_fn(params):
            return tf.data.Dataset.from_tensor_slices({"x": X[:37]}).batch(params["batch_size"])

        return {"y": [float(each["y"][0]) for each in estimator.predict(input_fn)]}


class CarriesOn(Predicts):
    def run(self, estimator):
        def endless(params):
            return (
                tf.data.Dataset.from_tensor_slices({"x": X})
                .repeat()
                .batch(params["batch_size"], True)
            )

        for steps in (5, 10):
            estimator.train(self.input_fn, max_steps=steps)
            first = float(next(estimator.predict(endless))["y"][0])
            with contextlib.suppress(KeyError):
                estimator.export_saved_model(estimator.model_dir, lambda: {}["a slip"])
        return first


class Unseeded(Unsharded):
    seed = None

    def run(self, estimator):
        estimator.train(self.input_fn, max_steps=5)
        return float(estimator.evaluate(self.input_fn, steps=5)["label"])


class Broadcast(Case):
    pipeline = Pipeline.BROADCAST


class WholeHostBatches(Case):
    pipeline = Pipeline.PER_HOST_V1


class Embeds(Case):
    def __init__(self):
        ids = tf.feature_column.categorical_column_with_identity("id", 12)
        start = tf.constant_initializer(0.3)
        self.columns = [tf.tpu.experimental.embedding_column(ids, 4, initializer=start)]
        adagrad = tf.tpu.experimental.AdagradParameters(0.1)
        self.embedding = tpu.experimental.EmbeddingConfigSpec(self.columns, adagrad)

    def input_fn(self, params):
        return super().input_fn(params).map(with_sparse_ids)

    def network(self, features):
        looked_up = tf.feature_column.input_layer(features, self.columns)
        return super().network({"x": tf.concat([features["x"], looked_up], 1)})


class Dawdles(Case):
    def run(self, estimator):
        class Slow(tf.train.SessionRunHook):
            def after_run(self, run_context, run_values):
                print("A loop is over", flush=True)
                time.sleep(0.2)

        estimator.train(self.input_fn, max_steps=100_000, hooks=[Slow()])


def run(address, folder, name):
    case = globals()[name]()
    return case.run(case.estimator(address, str(folder)))


if __name__ == "__main__":
    address, folder, *names = sys.argv[1:]
    with open("results.json", "w") as file:
        json.dump({x: run(address, os.path.join(folder, x), x) for x in names}, file)
