import pathlib

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
import tf_keras
from numpy.testing import assert_array_equal

import estimator_kit as ek
import input_fns
import model_fns
from estimator_kit import UsageError
from model_fns import optimizers
from tests import support
from tests.training.support import ON_BOTH, counter, exported_weight, run

X = np.random.default_rng(0).normal(size=(16, 3)).astype("f")
WRITTEN_BY_1_15 = pathlib.Path(__file__).parents[2] / "compat/legacy/fixtures/trainer.ckpt-4"


def fit(folder, classes=19, body="body", optimizer=None, network=None, **options):
    def usual(x, num_outputs, training):
        x = tf.layers.batch_normalization(tf.layers.dense(x, 4, name=body), training=training)
        return tf.layers.dense(x, num_outputs, name="head")

    head, data = model_fns.Classification(classes), (X, np.arange(16))
    return ek.train_and_evaluate(
        model_fns.model_fn_builder(network or usual, head, optimizer or optimizers.adam(0.1)),
        input_fns.input_fn_builder(data, training=True),
        input_fns.input_fn_builder(data, training=False),
        ek.Options(**{"model_dir": folder, "max_steps": 1} | options),
    )


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    folder = tmp_path_factory.mktemp("source")
    return folder, fit(folder, max_steps=3)


@ON_BOTH
def test_a_body_seeds_a_larger_head_without_the_step_or_the_slots(
    tmp_path, source, device, capsys, caplog
):
    rules = {"init_rename": "^body/=encoder/", "init_exclude": "beta,gamma"}
    fit(tmp_path, 23, "encoder", init_checkpoint=source[0], **rules, **device)
    old, new = support.checkpoint(source[0]), support.checkpoint(tmp_path / "model.ckpt-0")
    assert_array_equal(new["encoder/kernel"], old["body/kernel"])
    mean = "batch_normalization/moving_mean"
    assert_array_equal(new[mean], old[mean])
    assert (new["global_step"], new["beta1_power"]) == (0, np.float32(0.9))
    assert not any(new[x].any() for x in ("encoder/kernel/Adam", "batch_normalization/beta"))
    report = capsys.readouterr().out
    assert "4 loaded, 4 skipped" in report
    assert "loaded  encoder/kernel from body/kernel" in report
    assert "skipped head/bias: [19] in the checkpoint, and [23] here" in report
    assert "skipped batch_normalization/beta: left out by the rules" in report
    assert "'head/kernel', 'head/bias' keep their initial values" in caplog.text


def test_the_step_and_the_slots_when_asked(tmp_path, source):
    fit(tmp_path, init_checkpoint=source[0], init_slots=True, init_step=True, max_steps=4)
    support.assert_same_checkpoints(source[0], tmp_path / "model.ckpt-3", tolerance=0)


def test_an_export_seeds_a_moving_average_too(tmp_path, source):
    averaged = optimizers.with_moving_average(optimizers.from_keras(tf_keras.optimizers.Adam))
    fit(tmp_path, optimizer=averaged, init_checkpoint=source[1].export_dir)
    first = support.scalars(tmp_path / "eval", "loss")[0]
    assert first == (0, pytest.approx(source[1].metrics["loss"]))


@ON_BOTH
def test_the_first_evaluation_sets_the_score_to_beat(tmp_path, device, caplog):
    run(tmp_path / "old", mode="train", max_steps=2)
    options = {
        "init_checkpoint": tmp_path / "old",
        "best_metric": "accuracy",
        "keep_checkpoints": 1,
    }
    for last in (1, 2):
        result = run(
            tmp_path / "new", counter([0, 0, 9, 1, 2]), max_steps=last, **options, **device
        )
        assert (result.best["global_step"], exported_weight(result)) == (0, 2)
    assert support.checkpoint(tmp_path / "new")["weight"] == 4
    assert caplog.text.count("--init-checkpoint is not loaded") == 1


@ON_BOTH
def test_a_checkpoint_of_tensorflow_1_15_into_a_partitioned_variable(tmp_path, device):
    def network(x, num_outputs):
        halves = None if device else tf.fixed_size_partitioner(2, axis=1)
        kernel = tf.get_variable("dense/kernel", [3, 4], partitioner=halves)
        return tf.layers.dense(x @ tf.convert_to_tensor(kernel), num_outputs, name="head")

    fit(
        tmp_path,
        network=network,
        init_checkpoint=f"{WRITTEN_BY_1_15}.index",
        init_include="^dense",
        **device,
    )
    new, old = (support.checkpoint(x) for x in (tmp_path / "model.ckpt-0", WRITTEN_BY_1_15))
    assert_array_equal(new["dense/kernel"], old["dense/kernel"])


@ON_BOTH
def test_another_model_in_the_directory_does_not_win_in_silence(source, device):
    with pytest.raises(UsageError, match=f"{source[0]} began from no --init-checkpoint"):
        fit(source[0], 23, init_checkpoint=WRITTEN_BY_1_15, max_steps=9, **device)
    with pytest.raises(UsageError, match=rf"{source[0]}.* its head/bias is \[19\], not \[23\]"):
        fit(source[0], 23, max_steps=9, **device)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"init_include": "bdy"}, "--init-include: 'bdy' matches no variable .* 'body/kernel'"),
        ({"init_exclude": "hed"}, "--init-exclude: 'hed' matches no variable"),
        ({"init_exclude": "("}, "no regular expression"),
        ({"init_rename": "x/=y/"}, "matches no variable of the checkpoint"),
        ({"init_rename": "body"}, "takes OLD=NEW"),
        ({"init_rename": "body|head=x"}, "turns both"),
        ({"init_rename": "^=x/"}, "no variable of .* fits the model"),
        ({"init_checkpoint": "nowhere"}, "there is no checkpoint nowhere"),
        ({"init_checkpoint": __file__}, "no TensorFlow checkpoint"),
    ],
)
def test_mistakes(tmp_path, source, options, message):
    with pytest.raises(UsageError, match=message):
        fit(tmp_path / "run", **{"init_checkpoint": source[0]} | options)
    assert not list(tmp_path.iterdir())
