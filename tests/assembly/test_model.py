"""The flags that choose a network, head, optimizer and schedule, and `--debug`."""

import json
import sys

import numpy as np
import pytest
import yaml

import estimator_kit as ek
import input_fns
import model_fns
from estimator_kit import train
from model_fns import optimizers, schedules
from tests import support
from tests.model_fns.support import X, Y

TPU = ["--use-tpu", "--tpu=virtual://4"]
DATA = ["--train-data=a.npz", "--eval-data=a.npz"]

OWN_CODE = """import tensorflow.compat.v1 as tf
def takes_a_log(x, num_outputs):
    return tf.layers.dense(tf.log(x), num_outputs)
def has_a_steep_root(x, num_outputs):
    return tf.sqrt(0 * tf.layers.dense(x, num_outputs))
def has_a_harmless_infinity(x, num_outputs):
    return tf.layers.dense(x, num_outputs) + tf.exp(tf.log(0.0))
stages = [lambda x: tf.layers.dense(x, 4), lambda x, num_outputs: tf.layers.dense(x, num_outputs)]
def keras_model(num_outputs):
    return tf.keras.Sequential([tf.keras.layers.Dense(num_outputs)])
def halving(learning_rate):
    return lambda step: learning_rate * 0.5 ** tf.cast(step, tf.float32)
def without_a_cast(learning_rate):
    return lambda step: learning_rate * 0.5 ** step
def signs(params):
    rows = tf.data.Dataset.from_tensors(([1.0, 2.0], -1)).repeat()
    return rows.batch(params["batch_size"], drop_remainder=True)
def head(num_classes):
    import model_fns
    return model_fns.Classification(num_classes, top_k=2)
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "own.py").write_text(OWN_CODE)
    np.savez("a.npz", x=X, y=Y)
    yield
    sys.modules.pop("own", None)


def run(*flags):
    assert (
        train.main(["--model-dir=run", "--seed=0", "--max-steps=6", "--log-every-steps=1", *flags])
        == 0
    )
    with open("run/result.json") as file:
        return json.load(file)["metrics"]


def test_flags_build_what_python_does(tmp_path):
    with open("run.yaml", "w") as file:
        file.write("class_weights: [1, 2, 0.5]\nfreeze: [^dense/bias]\n")
    found = run(
        *DATA, *TPU, "--config=run.yaml", "--label-smoothing=0.1", "--top-k=2",
        "--optimizer=rmsprop", "--rho=0.8", "--momentum=0.5", "--epsilon=0.1", "--weight-decay=0.2",
        "--clip-norm=0.5", "--moving-average-decay=0.3", "--microbatches=2", "--learning-rate=0.1",
        "--schedule=exponential", "--decay-rate=0.5", "--decay-epochs=1", "--staircase",
        "--warmup-steps=2", "--warmup-start=0.01",
    )  # fmt: skip
    rate = schedules.exponential(0.1, decay_rate=0.5, decay_steps=3, staircase=True)
    rate = schedules.with_warmup(rate, steps=2, start=0.01)
    optimizer = optimizers.rmsprop(rate, decay=0.8, momentum=0.5, epsilon=0.1)
    optimizer = optimizers.with_clipping(optimizers.with_weight_decay(optimizer, 0.2), 0.5)
    optimizer = optimizers.with_frozen(
        optimizers.with_moving_average(optimizer, 0.3), "^dense/bias"
    )
    head = model_fns.Classification(3, label_smoothing=0.1, class_weights=[1, 2, 0.5], top_k=2)
    expected = ek.train_and_evaluate(
        model_fns.model_fn_builder(model_fns.networks.mlp, head, optimizer),
        *(input_fns.input_fn_builder((X, Y), training=each) for each in (True, False)),
        ek.Options(model_dir="python", max_steps=6, seed=0),
    )
    support.assert_same_checkpoints("run", "python")
    assert found == pytest.approx(expected.metrics, abs=1e-5)


@pytest.mark.parametrize(
    ("flags", "rates"),
    [
        (["--schedule=polynomial"], [6, 5, 4, 3, 2, 1]),
        (["--schedule=piecewise", "--boundaries=2,3", "--rates=1,2"], [6, 6, 1, 2, 2, 2]),
        (["--schedule=own:halving", "--optimizer=tf_keras.optimizers:Lion"], 6 / 2 ** np.arange(6)),
        (["--schedule=cosine", "--warmup-steps=6"], [0, 1, 2, 3, 4, 5]),
        # Each label is in the top 3 of 3, so no evaluation beats the first.
        (
            [
                "--plateau-patience=1",
                "--eval-every-steps=2",
                "--top-k=3",
                "--plateau-metric=top_3_accuracy",
            ],
            [6] * 4 + [3] * 2,
        ),
    ],
)
def test_schedules(tmp_path, flags, rates):
    run(*DATA, "--learning-rate=6", *flags)
    logged = sorted(support.scalars(tmp_path / "run", "learning_rate"))
    np.testing.assert_allclose([rate for _, rate in logged], rates, rtol=1e-6)


@pytest.mark.parametrize(
    ("labels", "flags", "head", "metric"),
    [
        (X[:, :2], [], "regression", "mean_absolute_error"),
        (np.int32(X > 0), [], "multilabel", "auc_macro"),
        (Y % 2, ["--head=binary", "--precision=bfloat16"], "binary", "auc"),
        (
            np.eye(3)[Y],
            ["--model=own:keras_model"],
            "classification",
            "f1/2",
        ),
        (
            Y,
            ["--head=own:head", "--model=own:stages", "--stage-devices=cpu:0,cpu:1"],
            "own:head",
            "top_2_accuracy",
        ),
    ],
    ids=range(5),
)
def test_the_head_suits_the_labels_or_is_named(tmp_path, labels, flags, head, metric):
    np.savez("a.npz", x=X, y=labels)
    assert metric in run(*DATA, *flags)
    assert yaml.safe_load((tmp_path / "run/config.yaml").read_text())["head"] == head


@pytest.mark.parametrize(
    ("network", "code", "parts"),
    [
        ("takes_a_log", 1, ["first NaN comes from the Log op", "own.py, line 3: return tf.layers"]),
        ("has_a_steep_root", 1, ["infinity from the gradient of the Sqrt op", "own.py, line 5"]),
        ("has_a_harmless_infinity", 0, ["Step 1 has a finite loss"]),
    ],
)
def test_debug_names_the_first_nan_and_writes_nothing(tmp_path, capsys, network, code, parts):
    flags = [
        "--debug",
        "--model-dir=run",
        f"--model=own:{network}",
        "--microbatches=2",
        *DATA,
        *TPU,
    ]
    assert train.main(flags) == code
    printed = "".join(capsys.readouterr())
    assert all(part in printed for part in parts), printed
    assert not (tmp_path / "run").exists()


def test_debug_starts_from_the_checkpoint(capsys):
    run(*DATA, "--model=tests.model_fns.support:two_layers")
    np.savez("a.npz", x=X * np.nan, y=Y)
    assert train.main(["--config=run/config.yaml", "--debug"]) == 1
    assert "In step 7, the first NaN comes from the input batch" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--head=softmax"], "Use one of classification, binary, multilabel"),
        (["--schedule=linear"], "Use one of constant, cosine"),
        (["--precision=half"], "Use one of float32, bfloat16"),
        (["--head=binary"], "has the label 2, but 2 classes"),
        (["--head=segmentation"], "a whole number for each pixel"),
        (["--model=transformer_lm"], "takes one sequence of token ids"),
        (["--microbatches=3", *TPU], "a core's batch of 4. Use one of 1, 2, 4"),
        (["--momentum=0.9"], "--momentum means nothing for --optimizer=adam"),
        (["--head=regression", "--top-k=2"], "--top-k means nothing for --head=regression"),
        (["--model=own:stages", "--dropout=0.1"], "--dropout means nothing"),
        (["--schedule=exponential"], "needs --decay-rate"),
        (["--schedule=exponential", "--decay-rate=0.5"], "needs --decay-steps or"),
        (["--schedule=inverse_sqrt"], "needs --decay-steps or --decay-epochs"),
        (["--class-weights=a"], "takes numbers"),
        (["--warmup-start=0.1"], "needs --warmup-steps"),
        (["--plateau-patience=2"], "needs --eval-every-steps"),
        (["--plateau-patience=2", "--eval-every-steps=2", "--plateau-metric=f2"], "no metric 'f2'"),
        (["--schedule=cosine", "--decay-steps=5", "--warmup-steps=5"], "within the warm-up"),
        (["--schedule=own:without_a_cast"], "needs tf.cast(step, tf.float32)"),
        (["--class-weights=0,0,0"], "not all 0"),
        (["--dropout=1"], "--dropout must be below 1"),
        (["--beta1=1"], "beta1 must be at least 0 and below 1"),
        (["--head=regression", "--num-classes=3"], "--num-classes means nothing"),
        (["--stage-devices=cpu:0"], "--stage-devices means nothing"),
        (["--freeze=conv"], "No variable matches 'conv'"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_a_wrong_combination_is_refused_before_training(tmp_path, capsys, flags, message):
    assert train.main(["--model-dir=run", *DATA, *flags]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.glob("run*"))


@pytest.mark.parametrize(
    ("labels", "head", "message"),
    [
        (X[:, 0], "binary", "Binary needs labels from 0 to 1"),
        (X[:, :3], "multilabel", "MultiLabel needs labels from 0 to 1"),
        (X[:, :3], "classification", "to be one-hot"),
        (np.int32(X > 0), "classification", "to be one-hot"),
        (np.array(["low", "mid", "high"])[Y], "regression", "are classes such as 'high'"),
    ],
    ids=range(5),
)
def test_labels_that_do_not_fit_are_refused_before_training(
    tmp_path, capsys, labels, head, message
):
    np.savez("a.npz", x=X, y=labels)
    assert train.main(["--model-dir=run", *DATA, f"--head={head}"]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("device", [[], TPU], ids=["cpu", "tpu"])
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--input-fn=own:signs", "--head=binary", "--model=mlp"], "needs labels from 0 to 1"),
        (DATA, "transformer_lm knows the token ids 0 to 2"),
    ],
    ids=["labels", "tokens"],
)
def test_a_bad_value_met_in_a_step_is_explained(capsys, flags, message, device):
    tokens = np.arange(48 * 4).reshape(48, 4) % 10
    np.savez("a.npz", x=tokens, y=tokens % 3)
    assert train.main(["--model-dir=run", "--max-steps=2", *flags, *device]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("flag", ["--max-steps=7", "--debug"])
def test_a_checkpoint_without_averages_is_explained(capsys, flag):
    run(*DATA)
    assert train.main(["--config=run/config.yaml", "--moving-average-decay=0.9", flag]) == 2
    assert "it has no dense/bias/ExponentialMovingAverage" in capsys.readouterr().err


def test_more_classes_than_examples_is_a_warning(capsys):
    np.savez("a.npz", x=X, y=Y + 200)
    run(*DATA, "--head=classification", "--limit=40")
    assert "If it is a quantity, give --head=regression" in capsys.readouterr().err
