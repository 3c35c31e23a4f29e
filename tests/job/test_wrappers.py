import functools

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import estimator_kit as ek
import input_fns
import model_fns
from estimator_kit.job import wrappers


@pytest.fixture
def source(tmp_path):
    (tmp_path / "a.csv").write_text("mass,town,label\n" + "1,Oslo,cat\n9,Bern,dog\n" * 4)
    return input_fns.open_source(tmp_path / "a.csv")


def exported(folder, input_fn):
    model_fn = model_fns.model_fn_builder(
        lambda x: tf.layers.dense(x, 2), model_fns.Classification(2), model_fns.optimizers.sgd(0.1)
    )
    options = ek.Options(model_dir=folder / "run", max_steps=1, train_batch_size=2)
    return ek.Predictor(ek.train_and_evaluate(model_fn, input_fn, None, options).export_dir)


def test_a_wrapper_that_changes_nothing_exports_the_raw_columns(tmp_path, source, caplog):
    built = input_fns.input_fn_builder(source, training=True)
    predict = exported(tmp_path, lambda params: built(params))
    assert predict({"mass": [3.0], "town": ["Oslo"]})["classes"][0] in ("cat", "dog")
    assert "wraps a built input_fn" not in caplog.text


def test_a_wrapper_that_only_chooses_batches_exports_the_raw_columns(tmp_path, source):
    built = input_fns.input_fn_builder(source, training=True)
    predict = exported(tmp_path, lambda params: built(params).take(9).shuffle(2).prefetch(1))
    assert predict({"mass": [3.0], "town": ["Oslo"]})["classes"][0] in ("cat", "dog")


def test_a_wrapper_that_changes_the_batches_is_told_what_its_export_takes(tmp_path, source, caplog):
    built = input_fns.input_fn_builder(source, training=True)
    predict = exported(tmp_path, lambda params: built(params).map(lambda x, y: (x, 1 - y)))
    assert predict(np.zeros((1, 3)))["probabilities"].shape == (1, 2)
    assert "wraps a built input_fn, so the export takes the features" in caplog.text


@pytest.mark.parametrize(
    ("wrap", "is_seen_through"),
    [
        (functools.partial, True),
        (lambda built: functools.partial(built, mode="train"), True),
        (lambda built: lambda params, mode: built(params, mode), True),
        (lambda built: lambda params, inner=built: inner(params), True),
        (lambda built: lambda: built({"batch_size": 3}), False),
        (lambda built: functools.partial(built, mode="infer"), False),
        (lambda built: lambda params: built(params).take(1), False),
    ],
)
def test_which_wrappers_count_as_the_built_input_fn(source, wrap, is_seen_through):
    wrapper = wrap(built := input_fns.input_fn_builder(source, training=True))
    found = wrappers.unwrapped(wrapper, "train", ek.Options())
    assert found is (built if is_seen_through else wrapper)


def test_a_source_is_no_input_fn(tmp_path, source):
    with pytest.raises(ek.UsageError, match=r"is no input_fn.*input_fn_builder"):
        exported(tmp_path, source)
    assert not (tmp_path / "run").exists()
