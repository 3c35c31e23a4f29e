"""What one host of a pod spends on building and compiling a program for 8 to 256 cores.

Run `python -m benchmarks.pod_setup`. Each row is a fresh process that plays the first of several
hosts with 4 cores each. The other hosts are absent, so it stops before the first step.
"""

import contextlib
import os
import resource
import subprocess
import sys
import tempfile
import time
from unittest import mock

CORES_PER_HOST = 4


class Built(Exception):
    pass


def measure(cores):
    import estimator_kit

    estimator_kit.install()
    import tensorflow.compat.v1 as tf

    from estimator_kit.compat.tpu import accelerators, pod_input
    from estimator_kit.topology.patience import Patience
    from estimator_kit.tpu.pjrt import backend
    from estimator_kit.tpu.pod import joining, pod

    tpu = tf.estimator.tpu

    def input_fn(params):
        rows = tf.data.Dataset.from_tensors((tf.zeros([512]), 0)).repeat()
        return rows.batch(params["batch_size"], drop_remainder=True)

    def model_fn(features, labels, mode, params):
        for _ in range(12):
            features += tf.layers.dense(tf.layers.dense(features, 1024, tf.nn.relu), 512)
        loss = tf.losses.sparse_softmax_cross_entropy(labels, features)
        optimizer = tf.tpu.CrossShardOptimizer(tf.train.AdamOptimizer())
        step = optimizer.minimize(loss, tf.train.get_global_step())
        return tpu.TPUEstimatorSpec(mode, None, loss, step)

    class Stop(tf.train.SessionRunHook):
        def after_create_session(self, session, coord):
            raise Built

    first = pod.Pod(0, [""] * (cores // CORES_PER_HOST), {}, Patience(0, 0))
    devices = accelerators.new_cpu_devices(cores)
    pod_input.build_only_own_pipeline(0, 1, lambda own: [own])
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.object(joining, "join", return_value=first),
        mock.patch.object(backend, "_find_devices", return_value=devices),
        contextlib.suppress(Built),
    ):
        began = time.perf_counter()
        config = tpu.RunConfig(master=f"pjrt://cpu:{CORES_PER_HOST}", model_dir=folder)
        estimator = tpu.TPUEstimator(model_fn, config=config, train_batch_size=16 * cores)
        estimator.train(input_fn, [Stop()], steps=1)
    seconds, peak = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"| {cores} | {first.count} | {seconds:.1f} s | {peak // 1024:,} MiB |")


if __name__ == "__main__":
    os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"
    if sys.argv[1:]:
        measure(int(sys.argv[1]))
    else:
        print("| Cores | Hosts | Set-up | Peak memory |\n|---|---|---|---|", flush=True)
        for count in ("8", "64", "256"):
            subprocess.run([sys.executable, "-m", "benchmarks.pod_setup", count], check=True)
