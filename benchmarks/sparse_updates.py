"""The time of a step of `wide_deep` against its tables' rows, with sparse and with dense updates.

Run `python -m benchmarks.sparse_updates [cpu | ADDRESS ...]`. It needs 5 GB of memory.
"""

import functools
import statistics
import sys
import tempfile
import time

import numpy as np
import tensorflow.compat.v1 as tf

import estimator_kit as ek
import input_fns
import model_fns

BATCH = 256
ROWS = (1_000, 100_000, 1_000_000, 4_000_000)
MOST_DENSE_ROWS = 1_000_000


class Clock(tf.train.SessionRunHook):
    def begin(self):
        self.marks = []

    def before_run(self, run_context):
        return tf.train.SessionRunArgs(tf.train.get_global_step())

    def after_run(self, run_context, run_values):
        self.marks.append(time.perf_counter())


def milliseconds(rows, device, is_sparse):
    """Returns the median. A TPU's loops are short, so that what a loop costs counts too."""
    random, count = np.random.default_rng(0), 200 * BATCH
    features = {
        "inputs": random.normal(size=(count, 8)).astype(np.float32),
        "user": random.integers(0, rows, count, np.int32),
    }
    train_fn = input_fns.input_fn_builder((features, random.integers(0, 2, count)), training=True)
    network = functools.partial(model_fns.networks.wide_deep, id_counts={"user": rows})
    # An optimizer that is not built in gets dense gradients.
    optimizer = model_fns.optimizers.adam(1e-3) if is_sparse else tf.train.AdamOptimizer
    model_fn = model_fns.model_fn_builder(network, model_fns.Binary(), optimizer)
    loop = 1 if device == "cpu" else 10
    steps = 400 if is_sparse else 50
    tpu = {} if device == "cpu" else {"use_tpu": True, "tpu": device, "iterations_per_loop": loop}
    with tempfile.TemporaryDirectory() as folder:
        options = ek.Options(
            model_dir=folder,
            mode="train",
            max_steps=steps,
            train_batch_size=BATCH,
            save_checkpoints_steps=steps,
            log_every_steps=steps,
            **tpu,
        )
        ek.train_and_evaluate(model_fn, train_fn, None, options, hooks=[clock := Clock()])
    return 1000 * statistics.median(np.diff(clock.marks)) / loop


def main(*devices):
    lines = []
    for device in devices or ("cpu", "virtual://8", "pjrt://cpu:8"):
        for is_sparse in (True, False):
            sizes = [rows for rows in ROWS if is_sparse or rows <= MOST_DENSE_ROWS]
            times = [f"{milliseconds(rows, device, is_sparse):.1f} ms" for rows in sizes]
            times += [""] * (len(ROWS) - len(sizes))
            lines.append([device, "Sparse" if is_sparse else "Dense", *times])
    header = ["Device", "Updates", *(f"{rows:,} rows" for rows in ROWS)]
    for line in (header, ["---"] * len(header), *lines):
        print(f"| {' | '.join(line)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
