"""The time of a step with a TPU embedding table of 100,000 rows, and of 10 million.

Run `python -m benchmarks.embedding_rows [ADDRESS]`. It needs 4 GB of memory.
"""

import statistics
import sys
import tempfile
import time

import estimator_kit

estimator_kit.install()

import tensorflow.compat.v1 as tf  # noqa: E402

tpu = tf.estimator.tpu


class Clock(tf.train.SessionRunHook):
    def begin(self):
        self.seconds = []

    def before_run(self, run_context):
        self._began = time.perf_counter()

    def after_run(self, run_context, run_values):
        self.seconds.append(time.perf_counter() - self._began)


def milliseconds(rows, address):
    """Each loop has one step, so that what a loop costs counts too."""
    ids = tf.feature_column.categorical_column_with_identity("ids", rows)
    columns = [tf.tpu.experimental.embedding_column(ids, 16)]

    def input_fn(params):
        def batch(_):
            drawn = tf.random.uniform([params["batch_size"], 4], 0, rows, tf.int64)
            return {"ids": tf.sparse.from_dense(drawn)}

        return tf.data.Dataset.range(1).repeat().map(batch).map(lambda x: (x, tf.ones([256, 1])))

    def model_fn(features, labels, mode, params):
        outputs = tf.layers.dense(tf.keras.layers.DenseFeatures(columns)(features), 1)
        loss = tf.losses.mean_squared_error(labels, outputs)
        optimizer = tf.tpu.CrossShardOptimizer(tf.train.AdagradOptimizer(0.1))
        return tpu.TPUEstimatorSpec(
            mode, None, loss, optimizer.minimize(loss, tf.train.get_global_step())
        )

    spec = tpu.experimental.EmbeddingConfigSpec(columns, tf.tpu.experimental.AdagradParameters(0.1))
    with tempfile.TemporaryDirectory() as folder:
        config = tpu.RunConfig(
            tpu.TPUConfig(1), master=address, model_dir=folder, save_checkpoints_secs=None
        )
        estimator = tpu.TPUEstimator(
            model_fn, config=config, train_batch_size=256, embedding_config_spec=spec
        )
        estimator.train(input_fn, [clock := Clock()], steps=300)
    return 1000 * statistics.median(clock.seconds)


def main(address="virtual://2"):
    print("| Rows | Step |\n|---|---|")
    for rows in (100_000, 10_000_000):
        print(f"| {rows:,} | {milliseconds(rows, address):.1f} ms |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
