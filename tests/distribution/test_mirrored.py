"""Mirrored replicas on CPU devices, against one device."""

import functools

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from tensorflow.python.distribute import cross_device_ops, mirrored_strategy

import estimator_kit as ek
import model_fns
from estimator_kit.compat.speed import sessions
from estimator_kit.distribution import layout
from tests import support
from tests.distribution import cases
from tests.distribution.support import assert_same_runs

TWO = {"strategy": "mirrored", "num_shards": 2}
QUICK = ("all_wrappers", "batch_norm_and_regularizers", "legacy")


@pytest.fixture(params=["on one device", "collective"])
def reduction(request, monkeypatch):
    """CPUs add gradients up on one device. GPUs use collective ops, which CPUs can run too."""
    if request.param == "on one device":
        yield
        return
    extended, made = mirrored_strategy.MirroredExtended, []
    choose = extended._make_collective_ops_with_fallbacks  # noqa: SLF001

    def choose_as_for_gpus(strategy):
        with monkeypatch.context() as patch:
            patch.setattr(
                mirrored_strategy.ops, "executing_eagerly_outside_functions", lambda: True
            )
            made.append(choose(strategy))
        return made[-1]

    monkeypatch.setattr(extended, "_make_collective_ops_with_fallbacks", choose_as_for_gpus)
    yield
    assert made
    assert all(isinstance(each, cross_device_ops.CollectiveAllReduce) for each in made)


def train(folder, model_fn, input_fn=cases.rows, **more):
    options = ek.Options(model_dir=folder, **{"max_steps": 2, "seed": 1, **TWO} | more)
    return ek.train_and_evaluate(model_fn, input_fn, None, options)


@pytest.mark.parametrize(
    "name",
    [
        x if x in QUICK else pytest.param(x, marks=[pytest.mark.large, pytest.mark.exhaustive])
        for x in cases.CASES
    ],
)
@pytest.mark.usefixtures("reduction")
def test_two_devices_give_the_weights_and_losses_of_one(tmp_path, name, capsys, caplog):
    cases.train(name, tmp_path / "one")
    cases.train(name, tmp_path / "two", **TWO)
    assert "on /CPU:0, /CPU:1 (mirrored)" in capsys.readouterr().out
    assert "added up" not in caplog.text
    assert_same_runs(tmp_path / "one", tmp_path / "two")


@pytest.mark.exhaustive
@pytest.mark.usefixtures("reduction")
def test_a_run_moves_between_one_device_and_several_and_warm_starts(tmp_path):
    name = "batch_norm_and_regularizers"
    cases.train(name, tmp_path / "base", max_steps=1, seed=2, eval_steps=0)
    run = functools.partial(cases.train, name, init_checkpoint=tmp_path / "base", eval_steps=0)
    run(tmp_path / "one")
    run(tmp_path / "mixed", max_steps=2, **TWO)
    run(tmp_path / "mixed", max_steps=4)
    run(tmp_path / "mixed", strategy="mirrored", num_shards=4)
    support.assert_same_checkpoints(tmp_path / "one", tmp_path / "mixed")


@pytest.mark.usefixtures("reduction")
def test_init_from_checkpoint_in_a_model_fn_holds(tmp_path):
    def model_fn(features, labels, mode):
        spec = cases.legacy_model_fn(features, labels, mode)
        tf.train.init_from_checkpoint(str(tmp_path / "base"), {"dense/": "dense/"})
        return spec

    train(tmp_path / "base", cases.legacy_model_fn, strategy="none", seed=5)
    train(tmp_path / "one", model_fn, strategy="none")
    train(tmp_path / "two", model_fn)
    support.assert_same_checkpoints(tmp_path / "one", tmp_path / "two")


@pytest.mark.usefixtures("reduction")
def test_each_replica_drops_other_units_and_bfloat16_does_not_leak(tmp_path):
    masks = []

    def network(x, num_outputs, training):
        kept = tf.nn.dropout(tf.ones([64]), rate=0.5)
        noted = [tf.py_func(lambda x: masks.append(tuple(x)), [kept], [])] if training else []
        with tf.control_dependencies(noted):
            return cases.normalized(tf.identity(x), num_outputs, training)

    model_fn = model_fns.model_fn_builder(
        network, model_fns.Classification(3), model_fns.optimizers.sgd(0.1), precision="bfloat16"
    )
    train(tmp_path, model_fn, cases.built()[1])
    assert len(set(masks)) == len(masks) == 4
    assert tf.keras.layers.Dense(1).compute_dtype == "float32"


def by_hand(features, labels, mode):
    loss = tf.losses.sparse_softmax_cross_entropy(labels, cases.layers(features, 3))
    weights = tf.trainable_variables()
    updates = [
        x.assign_sub(0.1 * g) for x, g in zip(weights, tf.gradients(loss, weights), strict=True)
    ]
    step = tf.group(tf.train.get_global_step().assign_add(1), *updates)
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=step)


@pytest.mark.usefixtures("reduction")
def test_gradients_that_are_added_up_need_a_strategy_by_name(tmp_path, caplog, monkeypatch):
    def model_fn(features, labels, mode):
        if mode == "infer":
            return cases.legacy_model_fn(features, labels, mode)
        loss = tf.losses.sparse_softmax_cross_entropy(labels, cases.layers(features, 3))
        pairs = zip(
            tf.gradients(loss, tf.trainable_variables()), tf.trainable_variables(), strict=True
        )
        step = tf.train.AdamOptimizer().apply_gradients(pairs, tf.train.get_global_step())
        return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=step)

    monkeypatch.setattr(layout, "_default_strategy", lambda *_: "mirrored")  # As with several GPUs.
    with pytest.raises(ek.UsageError, match=r"added up.*Then give --strategy=mirrored"):
        train(tmp_path, model_fn, strategy=None)
    assert not list(tmp_path.glob("*.index"))
    train(tmp_path, model_fn)
    assert "2 replicas' gradients and losses are added up" in caplog.text


def saving_statistics(features):
    tf.layers.batch_normalization(features, training=True)
    tf.train.Saver()


def tensors(params):
    return tf.data.make_one_shot_iterator(cases.rows(params)).get_next()


IN_PARTS = model_fns.optimizers.with_microbatches(model_fns.optimizers.sgd(0.1), 2)
STAGED = model_fns.Stages([cases.layers], ["cpu:0"])


@pytest.mark.parametrize(
    ("parts", "options", "message"),
    [
        ((by_hand,), {}, "without adding up the replicas' gradients"),
        ((saving_statistics,), {}, "a Saver of batch norm's statistics"),
        ((cases.legacy_model_fn, tensors), {}, "tensors must return a Dataset"),
        (cases.built(cases.normalized, IN_PARTS)[:2], {}, "--sync-batch-norm=false"),
        (cases.built(STAGED)[:2], {}, "all stages on each device"),
        (
            (by_hand,),
            {"train_batch_size": 5},
            "the 2 replicas of mirrored do not divide. Use 4 or 6",
        ),
        ((by_hand,), {"use_tpu": True}, "does not go with --use-tpu"),
        ((by_hand,), {"strategy": "parameter_server"}, "needs a cluster with ps"),
    ],
)
def test_what_cannot_be_mirrored_is_refused_by_name(tmp_path, parts, options, message):
    with pytest.raises(ek.UsageError, match=message):
        train(tmp_path, *parts, **options)
    assert not list(tmp_path.glob("model.*"))


@pytest.mark.usefixtures("reduction")
def test_without_synchronized_batch_norm_microbatches_keep_the_first_replicas_statistics(tmp_path):
    def network(x, num_outputs, training):
        x = tf.layers.batch_normalization(x, momentum=0.0, training=training)
        return tf.layers.dense(x, num_outputs)

    head = model_fns.Classification(3)
    model_fn = model_fns.model_fn_builder(network, head, IN_PARTS, sync_batch_norm=False)

    def input_fn(params):
        rows = tf.data.Dataset.from_tensor_slices((cases.X, cases.Y))
        return rows.batch(params["batch_size"], drop_remainder=True)

    train(tmp_path, model_fn, input_fn, max_steps=1)
    found = support.checkpoint(tmp_path)["batch_normalization/moving_mean"]
    np.testing.assert_allclose(found, cases.X[4:8].mean(axis=0), atol=1e-6)


@pytest.mark.parametrize(
    ("gpus", "options", "devices"),
    [
        (1, {}, ()),
        (4, {}, ("/GPU:0", "/GPU:1", "/GPU:2", "/GPU:3")),
        (4, {"num_shards": 2}, ("/GPU:0", "/GPU:1")),
        (4, {"strategy": "none"}, ()),
        (4, {"stage_devices": "gpu:0,gpu:1"}, ()),
        (4, {"use_tpu": True}, ()),
        (4, {"mode": "eval"}, ()),
    ],
)
def test_several_gpus_are_mirrored_by_default(monkeypatch, gpus, options, devices):
    monkeypatch.setattr(sessions, "device_count", lambda _: gpus)
    assert layout.Layout.from_options(ek.Options(**options)).devices == devices
