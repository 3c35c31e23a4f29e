"""Finds each patch's target, and trains on each back end. Needs no test tools: `make smoke`.

With `--mend-numpy`, it then changes the environment as a user of legacy code is told to.
"""

import importlib.util
import json
import math
import os
import pathlib
import subprocess
import sys
import tempfile

os.environ.update(NO_GCE_CHECK="True", TPU_SKIP_MDS_QUERY="1", JAX_PLATFORMS="cpu")

import numpy as np

import estimator_kit as ek
from estimator_kit import check, info, train
from estimator_kit.tpu.xla import requirements

EVERYWHERE = pathlib.Path(__file__).parent / "compat/legacy/ecosystem/numpy_1/everywhere.py"
FLAGS = ["--model=mlp", "--optimizer=sgd", "--seed=0", "--max-steps=20", "--limit=64"]


def jax_network(num_outputs):
    from jax.example_libraries import stax

    return stax.serial(stax.Flatten, stax.Dense(16), stax.Relu, stax.Dense(num_outputs))


def loss_on(address, folder, *flags):
    device = ["--use-tpu", f"--tpu={address}"] if address else []
    assert train.main([*FLAGS, *device, f"--model-dir={folder}", *flags]) == 0
    return json.loads(pathlib.Path(folder, "result.json").read_text())["metrics"]["loss"]


def masked(features, labels, mode, params):
    import tensorflow.compat.v1 as tf

    kept = tf.boolean_mask(features * tf.get_variable("w", initializer=1.0), features > 0)
    optimizer = tf.tpu.CrossShardOptimizer(tf.train.GradientDescentOptimizer(0.5))
    step = optimizer.minimize(loss := tf.reduce_sum(kept), tf.train.get_global_step())
    return tf.estimator.tpu.TPUEstimatorSpec(mode, loss=loss, train_op=step)


def try_a_size_that_depends_on_the_data(folder):
    """The newest JAX annotates programs only for a partitioner that refuses such a size."""
    import tensorflow.compat.v1 as tf

    config = tf.estimator.tpu.RunConfig(master="pjrt://cpu:2", model_dir=folder)
    estimator = tf.estimator.tpu.TPUEstimator(masked, config=config, train_batch_size=4)
    batch = [3.0, -1.0, -2.0, 5.0]
    estimator.train(lambda params: tf.data.Dataset.from_tensors((batch, batch)), steps=1)
    assert estimator.get_variable_value("w") == 1 - 0.5 * (3 + 5) / 2


def try_numpy_1():
    """Runs legacy code, after the command that `run` asks for if this NumPy is too new."""
    command = [sys.executable, "-I", "-m", "estimator_kit.run", "--tf1", EVERYWHERE]
    done = subprocess.run(command, capture_output=True, text=True)
    if "cannot compute as NumPy 1 did" in done.stderr:
        fix = done.stderr.partition("To fix it:\n")[2].splitlines()[0]
        subprocess.run(f"{fix} --quiet", shell=True, check=True)
        done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert set(json.loads(done.stdout).values()) == {"300 900 float32 [0.5]"}, done.stdout


def main(folder):
    assert info.main([]) == info.main(["--patches"]) == check.main(FLAGS) == 0
    expected = loss_on(None, f"{folder}/cpu")
    no_pjrt = requirements.missing()
    for address in ["virtual://2"] if no_pjrt else ["virtual://2", "pjrt://cpu:2"]:
        assert abs(loss_on(address, f"{folder}/{address[:4]}") - expected) < 1e-4
    if not no_pjrt:
        try_a_size_that_depends_on_the_data(f"{folder}/masked")
    if importlib.util.find_spec("jax"):
        flags = [f"--model={__file__}:jax_network", "--learning-rate=0.05"]
        assert loss_on("virtual://2", f"{folder}/jax", *flags) < 0.9 * math.log(10)
        assert ek.Predictor(f"{folder}/jax")(np.zeros([3, 28, 28, 1]))["logits"].shape == (3, 10)
    ek.install(tf1=True, numpy2=True)
    legacy = {}
    exec("import tensorflow as tf; total = tf.Session().run(tf.add(1, 2))", legacy)
    assert legacy["total"] == 3
    if "--mend-numpy" in sys.argv:
        del os.environ["ESTIMATOR_KIT"], os.environ["ESTIMATOR_KIT_NUMPY2"]
        try_numpy_1()
    print(f"Passed. {no_pjrt or 'That includes pjrt://.'}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
