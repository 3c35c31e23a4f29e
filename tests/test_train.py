"""The train command, called in this process."""

import json
import sys

import numpy as np
import pytest
import tensorflow as tf

from estimator_kit import train
from tests import support

TPU = ["--use-tpu", "--tpu=virtual://4"]
ON_BOTH = pytest.mark.parametrize("device", [[], TPU], ids=["cpu", "tpu"])

LEGACY_PROJECT = """
import tensorflow.compat.v1 as tf

def network(images, num_outputs):
    return tf.layers.dense(tf.layers.flatten(images), num_outputs, name="mine")

def model_fn(features, labels, mode, params):
    logits = network(features, params["num_classes"])
    if mode == "infer":
        return tf.estimator.tpu.TPUEstimatorSpec(mode, {"scores": logits})
    loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
    optimizer = tf.train.GradientDescentOptimizer(params["learning_rate"])
    if params["use_tpu"]:
        optimizer = tf.tpu.CrossShardOptimizer(optimizer)
    count = lambda labels: {"seen": tf.metrics.true_positives(labels >= 0, labels >= 0)}
    return tf.estimator.tpu.TPUEstimatorSpec(
        mode,
        loss=loss,
        train_op=optimizer.minimize(loss, tf.train.get_global_step()) if mode == "train" else None,
        eval_metrics=(count, [labels]),
    )

def only_trains(features, labels, mode):
    loss = tf.reduce_sum(tf.layers.dense(tf.reshape(features, (features.shape[0], -1)), 1))
    step = tf.train.GradientDescentOptimizer(0.1).minimize(loss, tf.train.get_global_step())
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=step)

def endless(params):
    rows = tf.data.Dataset.from_tensors((tf.ones([14, 14, 1]), 1)).repeat()
    return rows.batch(params["batch_size"], drop_remainder=True)

def by_mode(mode, params):
    return endless(params) if mode == "train" else endless(params).take(3)

def ragged_end(params):
    return endless(params).unbatch().take(5).batch(params["batch_size"])

def texts(params):
    return endless(params).map(lambda x, y: ({"id": tf.as_string(y)}, y))

def logs_scalars(features, labels, mode, params):
    import model_fns
    loss = tf.get_variable("loss", [])
    step = tf.train.get_global_step().assign_add(1)
    return model_fns.make_spec(mode, params, loss=loss + 0, train_op=step, scalars={"extra": 7})

def forgets_the_step(features, mode):
    return tf.estimator.EstimatorSpec(mode, loss=tf.reduce_sum(features), train_op=tf.no_op())

def finite():
    return endless({"batch_size": 2}).take(150)

def three_batches():
    return endless({"batch_size": 2}).take(3)
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "legacy.py").write_text(LEGACY_PROJECT)
    random = np.random.default_rng(0)
    for prefix, count, side in (("train", 40, 14), ("test", 21, 14), ("large", 4, 16)):
        images = random.integers(0, 256, (count, side, side))
        support.write_idx_pair(tmp_path, prefix, images, np.arange(count) % 3)
    yield
    sys.modules.pop("legacy", None)


DATA = ["--train-data=train-images-idx3-ubyte.gz", "--eval-data=test-images-idx3-ubyte.gz"]


def run(*flags, model_dir="run"):
    assert train.main([f"--model-dir={model_dir}", "--max-steps=4", *flags]) == 0
    with tf.io.gfile.GFile(f"{model_dir}/result.json") as file:
        return json.load(file)


@ON_BOTH
def test_learns_generated_images_and_says_so(capsys, tmp_path, device):
    result = run("--max-steps=200", "--seed=0", *device)
    measured = result.pop("metrics")
    assert (measured["accuracy"] > 0.9, 0 < measured["loss"] < 1) == (True, True)
    assert measured["examples"] == 1024
    (export,) = (tmp_path / "run/export").iterdir()
    assert export.name.isdigit()
    assert result == {
        "format": 1,
        "global_step": 200,
        "best": None,
        "export_dir": str(export),
    }
    first, *steps, metrics, unseen, last = capsys.readouterr().out.splitlines()
    where = "virtual://4 (4 cores)" if device else "the CPU"
    assert first == f"Training template_cnn on {where} with generated 28x28 images (4,096 examples)"
    assert [line.split(": loss")[0] for line in steps] == ["step 100/200", "step 200/200"]
    assert metrics.startswith("Evaluated step 200: accuracy")
    assert unseen.startswith("Training has not seen all of its data: 3,200 of 4,096 examples.")
    assert last == f"Exported step 200 to {export}"


def test_one_seed_gives_the_same_run_on_each_device_and_across_a_restart(tmp_path):
    flags = [*DATA, "--seed=3", "--optimizer=momentum", "--log-every-steps=2"]
    one = run(*flags, "--max-steps=8", model_dir="one")
    run(*flags, "--max-steps=3", "--use-tpu", "--tpu=virtual://8/hosts=2", model_dir="moved")
    moved = run("--config=moved/config.yaml", "--max-steps=8", *TPU, model_dir="moved")
    support.assert_same_checkpoints("one", "moved")
    assert moved["metrics"] == pytest.approx(one["metrics"], abs=1e-5)
    assert moved["metrics"]["examples"] == 21
    for tag in ("loss", "learning_rate"):
        logged = support.scalars(tmp_path / "moved", tag)
        assert [step for step, _ in logged] == [2, 4, 6, 8]
        np.testing.assert_allclose(logged, support.scalars(tmp_path / "one", tag), atol=1e-5)


@ON_BOTH
def test_checkpoints_land_on_the_steps_asked_for(device):
    run(*DATA, "--max-steps=7", "--save-checkpoints-steps=3", *device)
    paths = tf.train.get_checkpoint_state("run").all_model_checkpoint_paths
    assert [path.rpartition("-")[2] for path in paths] == ["3", "6", "7"]


def test_a_finished_run_says_so_and_another_model_is_refused(tmp_path, capsys):
    run(DATA[0])
    assert run(DATA[0])["metrics"] == {}
    assert "No steps to run: run is at step 4" in capsys.readouterr().out
    before = {path: path.stat().st_mtime_ns for path in (tmp_path / "run").glob("*.*")}
    for steps, message in [(4, "and is now fashion_cnn"), (9, "[4, 4, 1, 16], not [3, 3, 1, 16]")]:
        assert train.main(["--model-dir=run", f"--max-steps={steps}", "--model=fashion_cnn"]) == 2
        assert message in capsys.readouterr().err
    assert before == {path: path.stat().st_mtime_ns for path in (tmp_path / "run").glob("*.*")}


def test_a_model_directory_that_is_not_local():
    assert run(*DATA, model_dir="ram://runs/a")["export_dir"].startswith("ram://runs/a/export/")
    assert run("--config=ram://runs/a/config.yaml")["metrics"]["examples"] == 21


def test_own_network():
    run(*DATA, "--model=./legacy.py:network")
    assert support.checkpoint("run")["mine/kernel"].shape == (196, 3)


@ON_BOTH
def test_own_model_fn_on_our_data_sees_no_padding(capsys, device):
    result = run(
        *DATA, "--model-fn=legacy:model_fn", "--eval-batch-size=8", "--max-steps=100", *device
    )
    assert result["metrics"]["seen"] == (16 if device else 21)
    printed = capsys.readouterr()
    assert ("Only 16 of the 21 examples" in printed.err) == bool(device)
    assert "step 100/100: loss " in printed.out
    serve = tf.saved_model.load(result["export_dir"]).signatures["serving_default"]
    assert serve(inputs=tf.zeros([5, 14, 14, 1]))["scores"].shape == (5, 3)


@ON_BOTH
def test_own_input_fn_with_our_model(device):
    assert run("--input-fn=legacy:by_mode", *device)["metrics"]["examples"] == 3 * 16


def test_functions_written_for_a_plain_estimator(tmp_path, capsys):
    result = run("--model-fn=legacy:only_trains", "--input-fn=legacy:three_batches")
    assert (result["global_step"], result["export_dir"]) == (3, None)
    warnings = capsys.readouterr().err
    assert "input ended at step 3 of 4" in warnings
    assert "Nothing was exported: only_trains cannot predict" in warnings
    assert not (tmp_path / "run/export").exists()


@ON_BOTH
def test_an_own_model_fns_scalars_are_shown(capsys, device):
    run("--model-fn=legacy:logs_scalars", "--eval-steps=0", "--log-every-steps=2", *device)
    lines = [line for line in capsys.readouterr().out.splitlines() if line.startswith("step")]
    assert len(lines) == 2
    assert all("extra 7" in line for line in lines)


def test_a_step_that_does_not_advance_is_reported(capsys):
    flags = ["--model-dir=run", "--model-fn=legacy:forgets_the_step", "--input-fn=legacy:finite"]
    assert train.main(flags) == 2
    assert capsys.readouterr().err.count("The global step is stuck at 0") == 1


def test_a_step_that_never_advances_ends_the_run(capsys):
    flags = ["--model-dir=run", "--model-fn=legacy:forgets_the_step", "--input-fn=legacy:endless"]
    assert train.main(flags) == 2
    assert "has stayed at 0 for 10,000 steps" in capsys.readouterr().err


def test_files_with_one_name_stay_apart_and_training_data_is_not_evaluated(tmp_path):
    for folder, count in (("a", 9), ("b", 5)):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "random.py").write_text(
            f"import input_fns; data = [[0.0]] * {count}, [1] * {count}\n"
            f"fn = input_fns.input_fn_builder(data, training={folder == 'a'})"
        )
    flags = ["--model=legacy:network", "--input-fn=a/random.py:fn"]
    assert run(*flags)["metrics"] == {}
    assert run(*flags, "--eval-input-fn=b/random.py:fn")["metrics"]["examples"] == 5


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--train-data=missing-images.gz"], "missing-images.gz does not exist"),
        ([DATA[0], "--eval-data=missing-images.gz"], "missing-images.gz does not exist"),
        ([DATA[1]], "Give --train-data"),
        ([DATA[0], "--eval-data=large-images-idx3-ubyte.gz"], "are float32(16, 16, 1)"),
        ([*DATA, "--num-classes=2"], "has the label 2"),
        ([*TPU, "--train-batch-size=6"], "4 cores do not divide"),
        ([*TPU, "--eval-batch-size=6"], "4 cores do not divide"),
        (["--use-tpu"], "--use-tpu needs a TPU"),
        (["--model=resnet"], "Use one of bert, enet, fashion_cnn, inception_v3, mlp, resnet18"),
        (["--optimizer=Adamw"], "Use one of adafactor, adagrad, adam"),
        (["--model-fn=legacy"], "takes module:attr"),
        (["--model-fn=nowhere:fn"], "no module 'nowhere'"),
        (["--model-fn=legacy:nothing"], "no function named 'nothing'"),
        (["--model=legacy:model_fn"], "Cannot call model_fn as a network"),
        (["--model-fn=legacy:network", "--eval-steps=0"], "Cannot call network as a model_fn"),
        (["--input-fn=legacy:network"], "Cannot call network as an input_fn"),
        (
            [
                *TPU,
                "--input-fn=legacy:endless",
                "--eval-input-fn=legacy:ragged_end",
                "--eval-steps=1",
            ],
            "drop_remainder",
        ),
        ([*TPU, "--input-fn=legacy:ragged_end"], "Dimension 0 of features is unknown"),
        (
            [*TPU, "--model-fn=legacy:model_fn", "--input-fn=legacy:texts"],
            "['id'] has dtype string",
        ),
        ([*TPU, *DATA, "--num-classes=2"], "has the label 2"),
        (["--model=fashion_cnn", "--model-fn=legacy:model_fn"], "not both"),
        (["--input-fn=legacy:endless", "--eval-input-fn=legacy:endless"], "--eval-steps"),
        (["--model-dir=legacy.py/run"], "not a folder that you can write to"),
        (["--model-dir=run[1]"], "pattern"),
        (["--model-dir=s3://bucket/run"], "cannot write to s3://"),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_a_mistake_gets_one_message_and_nothing_is_written(tmp_path, capsys, flags, message):
    assert train.main(["--model-dir=run", *flags]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: ")
    assert message in line
    assert not list(tmp_path.glob("run*"))
