"""Exports, loaded by plain TensorFlow."""

import errno
import json
import os
import pathlib

import numpy as np
import pytest
import tensorflow as tf2
import tensorflow.compat.v1 as tf
import tf_keras
from jax.example_libraries import stax
from numpy.testing import assert_allclose

import estimator_kit as ek
import input_fns
import model_fns
from tests import support
from tests.input_fns.support import RANDOM_PIXELS, encoded, example, write, write_records
from tests.serving.support import NAMES, X, dense, trained
from tests.training.support import ON_BOTH, exported_weight, run

FORMATS = pytest.mark.parametrize("export_format", ["serving", "reusable"])


def signatures(path):
    loaded = tf2.saved_model.load(path)

    def called(name):
        def call(**inputs):
            outputs = loaded.signatures[name](**{k: tf2.constant(x) for k, x in inputs.items()})
            return {key: value.numpy() for key, value in outputs.items()}

        return call

    return called("serving_default"), called("serving_examples")


@ON_BOTH
@FORMATS
def test_any_batch_both_signatures_preprocessing_and_class_names(tmp_path, device, export_format):
    halved = lambda x, training: x / 2 + 100 * training  # noqa: E731
    path = trained(tmp_path, preprocess=halved, export_format=export_format, **device)
    by_tensor, by_example = signatures(path)
    logits = dense(support.checkpoint(tmp_path), X / 2)
    for count in (1, 3):
        for answer in (
            by_tensor(inputs=X[:count]),
            by_example(examples=[example(inputs=x) for x in X[:count]]),
        ):
            assert_allclose(answer["logits"], logits[:count], atol=1e-5)
            expected = np.unique(NAMES)[logits[:count].argmax(axis=1)]
            assert [name.decode() for name in answer["classes"]] == expected.tolist()
    assert_allclose(ek.Predictor(tmp_path)(X)["logits"], logits, atol=1e-5)


@FORMATS
def test_examples_are_read_as_the_training_records_were(tmp_path, export_format):
    def record(pixels, **label):
        return example(image__encoded=encoded(pixels), ids=[4, 5], **label)

    path = write_records(tmp_path / "a.tfrecord", [record(x, label=1) for x in RANDOM_PIXELS])
    source = input_fns.open_source(path, features="image/encoded,ids:int[?]", sequence_length=3)
    _, by_example = signatures(trained(tmp_path / "run", source, export_format=export_format))
    rows = [[4, 5, 0, 1, 1, 0, *x.ravel() / 255] for x in RANDOM_PIXELS[:2]]
    answer = by_example(examples=[record(x) for x in RANDOM_PIXELS[:2]])
    assert_allclose(answer["logits"], dense(support.checkpoint(tmp_path / "run"), rows), atol=1e-4)


def test_examples_of_image_files_and_of_tables(tmp_path):
    for number, pixels in enumerate(RANDOM_PIXELS[:3]):
        write(tmp_path / f"images/{number}/a.png", encoded(pixels))
    by_tensor, by_example = signatures(trained(tmp_path / "a", tmp_path / "images"))
    assert_allclose(
        by_example(examples=[example(image__encoded=encoded(RANDOM_PIXELS[5]))])["logits"],
        by_tensor(inputs=np.float32(RANDOM_PIXELS[5:6] / 255))["logits"],
        atol=1e-5,
    )
    table = write(tmp_path / "a.csv", "age,class,label\n1,x,0\n,y,1\n3,x,2\n")
    by_tensor, by_example = signatures(trained(tmp_path / "b", table))
    assert_allclose(
        by_example(examples=[example(age=2.0), example(**{"class": b"y"})])["logits"],
        by_tensor(age=[2.0, np.nan], class_=["", "y"])["logits"],
    )


def test_sidecars_travel_and_numbers_rise(tmp_path):
    info = {"version": "1.5.0", "shape": [2, 2, 1], "channels": [1]}
    write(tmp_path / "example_info.json", json.dumps(info))
    records = [example(image__encoded=b"abcd", label=1)] * 4
    data, notes = (
        write_records(tmp_path / "a.tfrecord", records),
        write(tmp_path / "vocab.txt", "é"),
    )
    (tmp_path / "run/export/9999999999").mkdir(parents=True)
    path = pathlib.Path(trained(tmp_path / "run", data, export_files=notes))
    assert path.name == "10000000000"
    for folder in (path, path / "assets.extra", tmp_path / "run"):
        assert json.loads((folder / "example_info.json").read_text()) == info
    assert (path / "assets.extra/vocab.txt").read_text("utf-8") == "é"
    assert input_fns.open_source(data, like=path).classes[1] == "heterozygous"


def test_an_export_in_a_bucket():
    assert ek.Predictor(trained("ram://exports/a"))(X)["logits"].shape == (12, 3)


def legacy(batch_of):
    def model_fn(features, labels, mode, params):
        x = features["x"]
        logits = tf.layers.dense(tf.reshape(x, [batch_of(x, params), -1]) if batch_of else x, 2)
        if mode == "infer":
            return tf.estimator.tpu.TPUEstimatorSpec(mode, {"logits": logits})
        loss = tf.reduce_mean(logits**2)
        optimizer = model_fns.cross_shard(tf.train.GradientDescentOptimizer(0.1), params)
        return tf.estimator.tpu.TPUEstimatorSpec(
            mode, loss=loss, train_op=optimizer.minimize(loss, tf.train.get_global_step())
        )

    return model_fn


def rows(params):
    return tf.data.Dataset.from_tensor_slices({"x": X}).repeat().batch(params["batch_size"], True)


def exported(folder, model_fn, **options):
    options = ek.Options(model_dir=folder, max_steps=2, train_batch_size=4, **options)
    return ek.train_and_evaluate(model_fn, rows, None, options).export_dir


@pytest.mark.parametrize(
    ("batch_of", "options"),
    [
        (lambda x, params: params["batch_size"], {"use_tpu": True, "tpu": "virtual://2"}),
        (lambda x, params: x.shape[0], {"export_format": "reusable"}),
        (lambda x, params: 4, {}),
    ],
    ids=["params", "shape", "literal"],
)
def test_a_model_fn_for_a_fixed_batch_serves_any(tmp_path, batch_of, options):
    by_tensor, by_example = signatures(exported(tmp_path, legacy(batch_of), **options))
    logits = dense(support.checkpoint(tmp_path), X)
    for count in (1, 3, 9):
        assert_allclose(by_tensor(x=X[:count])["logits"], logits[:count], atol=1e-5)
    assert_allclose(by_example(examples=[example(x=X[0])])["logits"], logits[:1], atol=1e-5)


def test_a_model_fns_own_signatures_stay(tmp_path):
    def model_fn(features, labels, mode, params):
        if mode != "infer":
            return legacy(lambda x, params: 4)(features, labels, mode, params)
        logits = tf.layers.dense(features["x"], 2)
        scores = {"scores": tf.estimator.export.ClassificationOutput(scores=logits)}
        return tf.estimator.EstimatorSpec(mode, logits, export_outputs=scores)

    path = exported(tmp_path, model_fn)
    logits = dense(support.checkpoint(tmp_path), X[:1])
    assert_allclose(ek.Predictor(path)(X[:1])["output"], logits, atol=1e-5)
    classify = ek.Predictor(path, signature="examples:scores")
    assert_allclose(classify([example(x=X[0])])["scores"], logits, atol=1e-5)


def test_reusable_of_a_model_fn_with_a_table_and_a_warm_start(tmp_path):
    def model_fn(features, labels, mode, params):
        table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer([1], [2.0]), 0.0)
        scaled = {"x": features["x"] * table.lookup(tf.constant(1))}
        spec = legacy(lambda x, params: tf.shape(x)[0])(scaled, labels, mode, params)
        tf.train.init_from_checkpoint(str(tmp_path / "old"), {"dense/": "dense/"})
        return spec

    exported(tmp_path / "old", legacy(lambda x, params: 4))
    model = tf2.saved_model.load(exported(tmp_path / "new", model_fn, export_format="reusable"))
    with tf2.GradientTape() as tape:
        logits = model(X, training=True)["logits"]
    assert_allclose(logits, dense(support.checkpoint(tmp_path / "new"), 2 * X), atol=1e-5)
    assert_allclose(tape.gradient(logits, model.trainable_variables)[1], [12, 12])


def test_reusable_of_a_recurrent_keras_model_fine_tunes_or_is_refused(tmp_path):
    def recurrent(batch_of):
        def model_fn(features, labels, mode, params):
            layers = tf_keras.layers
            stack = [layers.Input([3, 1]), layers.SimpleRNN(3), layers.Dropout(0.5)]
            x = tf.reshape(features["x"], [batch_of(features["x"]), 3, 1])
            return legacy(None)({"x": tf_keras.Sequential(stack)(x)}, labels, mode, params)

        return model_fn

    fixed = recurrent(lambda x: x.shape[0])
    expected = ek.Predictor(exported(tmp_path, fixed))(X)["logits"]
    with pytest.raises(ek.UsageError, match="a loop within a loop"):
        exported(tmp_path, fixed, mode="export", export_format="reusable")
    model = tf2.saved_model.load(
        exported(tmp_path, recurrent(lambda x: -1), export_format="reusable")
    )
    with tf2.GradientTape() as tape:
        logits = model(X)["logits"]
    assert_allclose(logits, expected, atol=1e-5)
    assert all(np.any(each) for each in tape.gradient(logits, model.trainable_variables))


def with_layers(x, num_outputs, training):
    x = tf.layers.batch_normalization(x, momentum=0.5, training=training)
    return tf.layers.dense(x, num_outputs, kernel_regularizer=lambda w: tf.reduce_sum(w**2))


def with_variables(x, num_outputs, training):
    x = tf.layers.batch_normalization(x, momentum=0.5, training=training)
    kernel = tf.get_variable("w", [3, num_outputs], regularizer=lambda w: tf.reduce_sum(w**2))
    return x @ kernel + tf.get_variable("b", [num_outputs])


def with_keras(num_outputs, input_shape):
    layers = tf_keras.layers
    return tf_keras.Sequential(
        [
            layers.BatchNormalization(momentum=0.5, input_shape=input_shape),
            layers.Dense(3, trainable=False),
            layers.Dropout(0.01),
            layers.Dense(
                num_outputs,
                kernel_regularizer=tf_keras.regularizers.L2(1),
                activity_regularizer="l2",
            ),
        ]
    )


def fine_tuned(model, x, labels):
    optimizer, losses = tf_keras.optimizers.Adam(0.05), []
    for _ in range(15):
        with tf2.GradientTape() as tape:
            logits = model(x, training=True)
            losses.append(
                tf2.reduce_mean(tf2.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
            )
        gradients = tape.gradient(losses[-1], model.trainable_variables)
        optimizer.apply_gradients(zip(gradients, model.trainable_variables, strict=True))
    return losses[-1] / losses[0]


@pytest.mark.parametrize(
    ("network", "total"), [(with_layers, 6), (with_variables, 6), (with_keras, 8)]
)
def test_reusable_trains_its_batch_norm_and_lists_its_penalty(tmp_path, network, total):
    path = trained(tmp_path, network=network, export_format="reusable")
    model = tf2.saved_model.load(path)
    assert (len(model.variables), len(model.trainable_variables)) == (total, 4)
    serving = ek.Predictor(trained(tmp_path, network=network, mode="export"))
    assert_allclose(model(X), serving(X)["logits"], atol=1e-5)
    kernel, mean = model.variables[-2].numpy(), model.variables[2].numpy()
    (penalty,) = model.regularization_losses
    assert penalty().numpy() == pytest.approx((kernel**2).sum(), rel=1e-5)
    model(X + 5, training=True)
    assert_allclose(model.variables[2], (mean + (X + 5).mean(axis=0)) / 2, atol=1e-5)
    assert fine_tuned(model, X, X.argmin(axis=1)) < 0.8


def test_reusable_jax_with_a_moving_average_has_the_true_gradient(tmp_path):
    averaged = model_fns.optimizers.with_moving_average(model_fns.optimizers.sgd(1.0))
    path = trained(tmp_path, network=stax.Dense(3), optimizer=averaged, export_format="reusable")
    model, weights = tf2.saved_model.load(path), support.checkpoint(tmp_path)
    kernel, bias = (weights[f"jax/{n}/ExponentialMovingAverage"] for n in (0, 1))
    with tf2.GradientTape() as tape:
        logits = model(X, training=True)
    assert_allclose(logits, X @ kernel + bias, atol=1e-5)
    assert_allclose(
        tape.gradient(logits, model.trainable_variables)[0], X.T @ np.ones((12, 3)), atol=1e-4
    )


def test_reusable_takes_raw_text(tmp_path):
    text = write(tmp_path / "a.txt", "a b c\nb c\n")
    source = input_fns.open_source(text, tokens="words", sequence_length=4)
    head = model_fns.TokenSequence(source.num_classes)

    def bigrams(tokens, num_outputs):
        return tf.gather(tf.get_variable("table", [num_outputs, num_outputs]), tokens)

    path = trained(tmp_path / "run", source, bigrams, head, export_format="reusable")
    table = support.checkpoint(tmp_path / "run")["table"]
    assert_allclose(
        tf2.saved_model.load(path)(tf2.constant(["a zebra"])),
        table[[[1, 3 + source.fitted_state.encoder.words.index("a"), 2, 0]]],
    )


def test_where_no_folder_can_be_renamed(tmp_path, monkeypatch):
    """As on gcsfuse, whose error for that is EMFILE."""

    def refusing(rename, error):
        def refuse(old, new, *arguments, **named):
            if os.path.isdir(old) and os.fsdecode(new).startswith(str(tmp_path)):
                raise error
            return rename(old, new, *arguments, **named)

        return refuse

    full = tf.errors.ResourceExhaustedError(None, None, "Too many open files")
    monkeypatch.setattr(os, "rename", refusing(os.rename, OSError(errno.EMFILE, full.message)))
    monkeypatch.setattr(tf.compat.v1.gfile, "Rename", refusing(tf.compat.v1.gfile.Rename, full))
    result = run(tmp_path / "run", export_dir=tmp_path / "served")
    assert exported_weight(result) == 6
    for base in (tmp_path / "run/export", tmp_path / "served"):
        assert [path.name.isdecimal() for path in base.iterdir()] == [True]
