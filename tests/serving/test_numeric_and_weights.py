"""Numeric exports and safetensors, against the serving export and other runtimes."""

import json
import os
import pathlib
import shutil

import numpy as np
import pytest
import safetensors.numpy
import tensorflow.compat.v1 as tf
import tf_keras
from PIL import Image

import estimator_kit as ek
from estimator_kit import train
from tests import support

RANDOM = np.random.default_rng(0)
ROWS = [("1.5", " red"), ("", "blue"), ("-2", "teal")]


def run(*flags, folder="run"):
    assert train.main([f"--model-dir={folder}", *flags]) == 0
    return pathlib.Path(json.loads(pathlib.Path(folder, "result.json").read_text())["export_dir"])


def recipe_of(export):
    return json.loads((export / "assets.extra/preprocessing.json").read_text())


def table():
    rows = (f"{x if x % 5 else ''},{('red', 'blue')[x % 2]},{'ab'[x % 2]}\n" for x in range(32))
    pathlib.Path("t.csv").write_text("size,colour,label\n" + "".join(rows))
    return ["--train-data=t.csv"]


def images(side=20):
    for number in range(8):
        os.makedirs(folder := f"photos/{'ab'[number % 2]}", exist_ok=True)
        pixels = RANDOM.integers(0, 256, (side, side, 3), np.uint8)
        Image.fromarray(pixels).save(f"{folder}/{number}.png")
    return ["--train-data=photos"]


def masks():
    x = RANDOM.random((8, 32, 32, 3), np.float32)
    np.savez("masks.npz", x=x, y=np.int32(x[..., 0] > 0.5))
    return ["--train-data=masks.npz"]


def text():
    pathlib.Path("a.txt").write_text("one two three\nfour five\n" * 20)
    return ["--train-data=a.txt", "--sequence-length=8", "--tokens=words"]


BRIEFLY = ["--max-steps=2", "--train-batch-size=4", "--seed=0", "--mode=train"]


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def both_exports(flags):
    return run(*flags, *BRIEFLY), run("--mode=export", "--export-format=numeric")


def test_the_recipe_turns_a_table_into_what_the_numeric_export_takes():
    served, numeric = both_exports(table())

    def number(row, column, mean=None, deviation=None, is_missing=None, equals=None):
        cell = dict(zip(("size", "colour"), row, strict=True))[column].strip()
        if mean is None:
            return not cell if is_missing else cell == equals
        return (float(cell) - mean) / deviation if cell else 0

    recipe = recipe_of(numeric)
    matrix = [[number(row, **each) for each in recipe["steps"][0]["columns"]] for row in ROWS]
    raw = {"size": [float(x or "nan") for x, _ in ROWS], "colour": [x for _, x in ROWS]}
    expected, found = ek.Predictor(str(served))(raw), ek.Predictor(str(numeric))(np.float32(matrix))
    np.testing.assert_allclose(found["logits"], expected["logits"], atol=1e-6)
    assert [recipe["classes"][x] for x in found["class_ids"]] == list(expected["classes"])
    assert list(tf.saved_model.load_v2(str(numeric)).signatures) == ["serving_default"]
    assert served.samefile(ek.Predictor("run").path)


def test_the_recipe_turns_text_into_ids():
    served, numeric = both_exports(text())
    (step,) = recipe_of(numeric)["steps"]
    ids = [step["boundary"], step["first"] + step["words"].index("two"), step["unknown"]]
    ids += [step["padding"]] * (step["length"] - len(ids))
    expected = ek.Predictor(str(served))(["two seven"])["logits"]
    np.testing.assert_allclose(ek.Predictor(str(numeric))([ids])["logits"], expected, atol=1e-4)


def test_the_recipe_names_the_decoding_the_scaling_and_a_users_function():
    pathlib.Path("crops.py").write_text("def corner(x):\n    return x[:16, :16]")
    _, numeric = both_exports([*images(), "--preprocess=crops.py:corner", "--model=mlp"])
    recipe = recipe_of(numeric)
    decode, scale, own = recipe["steps"]
    assert (decode["shape"], scale["divisor"], own["function"]) == ([20, 20, 3], 255, "corner")
    assert recipe["inputs"]["inputs"]["shape"] == [None, 16, 16, 3]


def test_a_users_own_recipe_is_refused_only_where_the_export_has_one(capsys):
    pathlib.Path("preprocessing.json").write_text('"mine"')
    flags = [*table(), *BRIEFLY, "--export-files=preprocessing.json"]
    assert recipe_of(run(*flags)) == "mine"
    assert train.main([*flags, "--model-dir=other", "--export-format=numeric"]) == 2
    assert "has a preprocessing.json already" in capsys.readouterr().err


def test_the_recipe_of_records_names_each_field():
    with tf.io.TFRecordWriter("a.tfrecord") as writer:
        for number in range(8):
            example = tf.train.Example()
            example.features.feature["x"].float_list.value.extend([number, 1])
            example.features.feature["label"].int64_list.value.append(number % 2)
            writer.write(example.SerializeToString())
    served, numeric = both_exports(["--train-data=a.tfrecord"])
    assert [each["step"] for each in recipe_of(numeric)["steps"]] == ["parse"]
    found, expected = (ek.Predictor(str(x))([[3.0, 1.0]])["logits"] for x in (numeric, served))
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.third_party
@pytest.mark.parametrize(
    "networks",
    [
        {"mlp": table, "template_cnn": images, "fashion_cnn": images, "transformer_lm": text},
        pytest.param({"enet": masks}, marks=pytest.mark.exhaustive),
        pytest.param({"inception_v3": lambda: images(75)}, marks=pytest.mark.exhaustive),
    ],
    ids=",".join,
)
def test_litert_and_onnx_runtime_give_tensorflows_answers(networks):
    expected = {}
    for name, data in networks.items():
        export = run(*data(), *BRIEFLY, f"--model={name}", "--export-format=numeric", folder=name)
        shutil.copytree(export, f"{name}/export")
        spec = recipe_of(export)["inputs"]["inputs"]
        scale = 1 if spec["dtype"] == "float32" else 8
        inputs = (scale * RANDOM.random((3, *spec["shape"][1:]))).astype(spec["dtype"])
        np.save(f"{name}/inputs.npy", inputs)
        expected[name] = ek.Predictor(str(export))(inputs)
    script = pathlib.Path(__file__).with_name("converted.py")
    done = support.python(script, *networks, PYTHONPATH=os.environ["CONVERTERS"])
    assert done.returncode == 0, done.stderr[-4000:]
    for name, wanted in expected.items():
        for runtime in ("litert", "onnx"):
            with np.load(f"{name}/{runtime}.npz") as found:
                assert sorted(found) == sorted(wanted)
                for key in found:
                    np.testing.assert_allclose(found[key], wanted[key], 1e-4, 1e-4, err_msg=name)


def test_safetensors_of_a_run_are_the_weights_that_it_predicts_with():
    flags = ["--optimizer=adam", "--moving-average-decay=0.5", "--microbatches=2"]
    export = run(*table(), *BRIEFLY, *flags, "--export-format=safetensors")
    found, saved = (
        safetensors.numpy.load_file(export / "model.safetensors"),
        support.checkpoint("run"),
    )
    assert sorted(found) == sorted(
        f"dense{x}/{y}" for x in ("", "_1", "_2") for y in ("kernel", "bias")
    )
    for name, value in found.items():
        np.testing.assert_array_equal(value, saved[f"{name}/ExponentialMovingAverage"])
    assert (export / "assets.extra/data.json").exists()


def bert_style(loss):
    slots = [
        tf.get_variable(f"{x.op.name}/adam_m", x.shape, trainable=False)
        for x in tf.trainable_variables()
    ]
    return tf.group(*slots, tf.train.get_global_step().assign_add(1))


def by_keras(loss):
    optimizer = tf_keras.optimizers.legacy.Adam()
    optimizer.iterations = tf.train.get_global_step()
    return tf.group(optimizer.get_updates(loss, tf.trainable_variables()))


@pytest.mark.parametrize("has_graph", [True, False])
@pytest.mark.parametrize(
    "minimize",
    [
        lambda x: tf.train.AdamOptimizer().minimize(x, tf.train.get_global_step()),
        by_keras,
        bert_style,
    ],
    ids=["v1", "keras", "bert"],
)
def test_safetensors_of_a_legacy_checkpoint_need_no_model(minimize, has_graph):
    def model_fn(features, mode):
        parts = None if minimize is bert_style else tf.fixed_size_partitioner(2)
        x = features @ tf.get_variable("table", [4, 3], partitioner=parts)
        x = x @ tf.get_variable("table/projection", [3, 2]) * tf.get_variable("step", [])
        loss = tf.reduce_sum(tf.layers.batch_normalization(x, training=True, name="norm") ** 3)
        return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=minimize(loss))

    tf.estimator.Estimator(model_fn, "old").train(lambda: tf.eye(4), steps=1)
    for path in [] if has_graph else pathlib.Path("old").glob("*.meta"):
        path.unlink()
    export = run("--mode=export", "--export-format=safetensors", folder="old")
    found, saved = (
        safetensors.numpy.load_file(export / "model.safetensors"),
        support.checkpoint("old"),
    )
    of_norm = [f"norm/{x}" for x in ("beta", "gamma", "moving_mean", "moving_variance")]
    assert sorted(found) == [*of_norm, "step", "table", "table/projection"]
    for name, value in found.items():
        np.testing.assert_array_equal(value, saved[name], strict=True)


def test_safetensors_of_a_checkpoint_of_objects():
    layer, optimizer = tf_keras.layers.Dense(2), tf_keras.optimizers.legacy.Adam()
    layer.build([None, 3])
    optimizer.minimize(lambda: tf.reduce_sum(layer.kernel), [layer.kernel])
    path = tf.train.Checkpoint(model=layer, optimizer=optimizer).save("objects/ckpt")
    export = run("--mode=export", "--export-format=safetensors", f"--checkpoint={path}")
    found = safetensors.numpy.load_file(export / "model.safetensors")
    assert sorted(found) == ["model/bias", "model/kernel"]
    np.testing.assert_array_equal(found["model/kernel"], layer.kernel.numpy())
