"""A model_fn that knows no padding is evaluated on every example, where it can be."""

import json
import pathlib

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from estimator_kit import train

VALUES = np.arange(11, dtype=np.float32) ** 2


def means(features, mode, params, evaluated=lambda x: x):
    """Its loss and its metrics are means of the features, in batches of a fixed size."""
    x = tf.reshape(features, [params["batch_size"]])
    if mode == "eval":
        x = evaluated(x)
    keras_mean = tf.keras.metrics.Mean()
    keras_mean.update_state(2 * x)
    metrics = {"mean": tf.metrics.mean(x), "twice": keras_mean}
    step = tf.train.get_global_step().assign_add(1)
    return tf.estimator.EstimatorSpec(mode, {"x": x}, tf.reduce_mean(x), step, metrics)


def of_four(features, mode, params):
    return means(features, mode, params, lambda x: tf.reshape(x, [4]))


def of_four_when_run(features, mode, params):
    def evaluated(x):
        return tf.reshape(tf.placeholder_with_default(x, [None]), [4])

    return means(features, mode, params, evaluated)


def through_python(features, mode, params):
    return means(features, mode, params, lambda x: tf.py_func(np.copy, [x], tf.float32))


@pytest.mark.parametrize(
    ("model_fn", "flags", "count", "warns"),
    [
        ("means", ["--eval-on-train", "--eval-every-steps=1"], 11, False),
        ("means", ["--eval-batch-size=5", "--eval-steps=3"], 11, False),
        ("means", ["--eval-steps=2"], 8, False),
        ("of_four", [], 8, True),
        ("of_four_when_run", [], 8, True),
        ("through_python", [], 8, True),
    ],
)
def test_which_examples_count(tmp_path, monkeypatch, capsys, model_fn, flags, count, warns):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", VALUES[:, None])
    np.save("y.npy", np.arange(11) % 2)
    usual = "--model-dir=run --train-data=x.npy,y.npy --eval-data=x.npy,y.npy --max-steps=2"
    flags = [*usual.split(), "--train-batch-size=4", f"--model-fn={__name__}:{model_fn}", *flags]
    assert train.main(flags) == 0
    metrics = json.loads(pathlib.Path("run/result.json").read_text())["metrics"]
    mean = VALUES[:count].mean()
    for name, value in metrics.items():
        assert value == pytest.approx(2 * mean if name.endswith("twice") else mean), name
    assert {"loss", "mean", "twice"} <= metrics.keys()
    assert ("Only 8 of the 11 examples" in capsys.readouterr().err) == warns
