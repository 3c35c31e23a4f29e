"""Finds each patch's target, and trains on each back end. Needs no test tools: `make smoke`."""

import importlib.util
import json
import math
import os
import pathlib
import tempfile

os.environ.update(NO_GCE_CHECK="True", TPU_SKIP_MDS_QUERY="1", JAX_PLATFORMS="cpu")

import numpy as np

import estimator_kit as ek
from estimator_kit import check, info, train
from estimator_kit.tpu.xla import requirements

FLAGS = ["--model=mlp", "--optimizer=sgd", "--seed=0", "--max-steps=20", "--limit=64"]


def jax_network(num_outputs):
    from jax.example_libraries import stax

    return stax.serial(stax.Flatten, stax.Dense(16), stax.Relu, stax.Dense(num_outputs))


def loss_on(address, folder, *flags):
    device = ["--use-tpu", f"--tpu={address}"] if address else []
    assert train.main([*FLAGS, *device, f"--model-dir={folder}", *flags]) == 0
    return json.loads(pathlib.Path(folder, "result.json").read_text())["metrics"]["loss"]


def main(folder):
    assert info.main([]) == info.main(["--patches"]) == check.main(FLAGS) == 0
    expected = loss_on(None, f"{folder}/cpu")
    no_pjrt = requirements.missing(with_libtpu=False)
    for address in ["virtual://2"] if no_pjrt else ["virtual://2", "pjrt://cpu:2"]:
        assert abs(loss_on(address, f"{folder}/{address[:4]}") - expected) < 1e-4
    if importlib.util.find_spec("jax"):
        flags = [f"--model={__file__}:jax_network", "--learning-rate=0.05"]
        assert loss_on("virtual://2", f"{folder}/jax", *flags) < 0.9 * math.log(10)
        assert ek.Predictor(f"{folder}/jax")(np.zeros([3, 28, 28, 1]))["logits"].shape == (3, 10)
    ek.install(tf1=True)
    legacy = {}
    exec("import tensorflow as tf; total = tf.Session().run(tf.add(1, 2))", legacy)
    assert legacy["total"] == 3
    print(f"Passed. {no_pjrt or 'That includes pjrt://.'}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(folder)
