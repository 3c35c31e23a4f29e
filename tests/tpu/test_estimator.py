"""The stock TPUEstimator on the virtual TPU and through PJRT, against one device and NumPy."""

import copy

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from tensorflow.python.ops import control_flow_util

import estimator_kit as ek
from tests import support
from tests.support import Modes, stock_estimator, tpu

Input = tpu.InputPipelineConfig

_random = np.random.default_rng(0)
X = _random.normal(size=(352, 5)).astype(np.float32)
Y = (X @ _random.normal(size=(5, 1)) + np.sin(X[:, :1])).astype(np.float32)


def input_fn(params):
    dataset = tf.data.Dataset.from_tensor_slices((X, Y))
    return dataset.batch(params["batch_size"], drop_remainder=True)


def dense(x, units, activation=None):
    # The default initializer is a Keras one, which ignores the graph's seed.
    initializer = tf.glorot_uniform_initializer(seed=units)
    return tf.layers.dense(x, units, activation, kernel_initializer=initializer)


def two_layers(x):
    return dense(dense(x, 8, tf.tanh), 1)


def regression(network=two_layers, optimizer=None, cross_shard=True, **spec):
    def model_fn(features, labels, mode, params):
        outputs = network(features)
        if mode == Modes.PREDICT:
            return tpu.TPUEstimatorSpec(mode, {"outputs": outputs, "features": features})
        loss = tf.reduce_mean(tf.square(outputs - labels))
        opt = optimizer() if optimizer else tf.train.AdamOptimizer(0.01)
        if params["use_tpu"] and cross_shard:
            opt = tf.tpu.CrossShardOptimizer(opt)
        return tpu.TPUEstimatorSpec(
            mode,
            loss=loss,
            train_op=opt.minimize(loss, tf.train.get_global_step())
            if mode == Modes.TRAIN
            else None,
            eval_metrics=(
                lambda a, b: {"mse": tf.metrics.mean_squared_error(a, b)},
                [labels, outputs],
            ),
            **spec,
        )

    return model_fn


PLAIN, _ON_ONE_DEVICE = regression(), {}


def assert_trains_like_one_device(model_fn, tmp_path, device, steps=20, data=input_fn, **config):
    if (model_fn, steps) not in _ON_ONE_DEVICE:
        stock_estimator(model_fn, tmp_path / "one", "cpu").train(input_fn, max_steps=steps)
        _ON_ONE_DEVICE[model_fn, steps] = tmp_path / "one"
    stock_estimator(model_fn, tmp_path / "tpu", device, **config).train(data, max_steps=steps)
    support.assert_same_checkpoints(_ON_ONE_DEVICE[model_fn, steps], tmp_path / "tpu")
    assert support.checkpoint(tmp_path / "tpu")["global_step"] == steps


def numpy_two_layers(weights, x):
    hidden = np.tanh(x @ weights["dense/kernel"] + weights["dense/bias"])
    return hidden @ weights["dense_1/kernel"] + weights["dense_1/bias"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    model_dir = tmp_path_factory.mktemp("trained")
    stock_estimator(regression(), model_dir, "cpu").train(input_fn, max_steps=5)
    return model_dir


@pytest.mark.parametrize("cores", [1, 2, 8])
def test_weights_equal_one_device(tmp_path, control_flow, cores, caplog, on):
    assert_trains_like_one_device(PLAIN, tmp_path, on(cores))
    assert "diverged" not in caplog.text


@pytest.mark.parametrize(
    "config",
    [
        {"per_host_input_for_training": Input.PER_HOST_V2},
        {"per_host_input_for_training": Input.BROADCAST},
        {"per_host_input_for_training": Input.PER_HOST_V2, "num_cores_per_replica": 1},
        {"num_shards": 1},
        {"iterations_per_loop": "1s"},
    ],
    ids=str,
)
def test_other_configurations_equal_one_device(tmp_path, config, on):
    assert_trains_like_one_device(PLAIN, tmp_path, on(4), **config)


def test_two_hosts_equal_one_device(tmp_path):
    def sharded(params):
        context = params["context"]
        dataset = tf.data.Dataset.from_tensor_slices((X, Y))
        dataset = dataset.shard(context.num_hosts, context.current_host)
        return dataset.batch(params["batch_size"], drop_remainder=True)

    assert_trains_like_one_device(PLAIN, tmp_path, "virtual://4/hosts=2", data=sharded)


def test_gradients_through_conditions_and_loops(tmp_path, control_flow, on):
    def network(x):
        state = dense(x, 4)
        mix = tf.get_variable("mix", [4, 4])
        _, state = tf.while_loop(
            lambda i, _: i < 3,
            lambda i, h: (i + 1, tf.cond(tf.equal(i, 1), lambda: h * h, lambda: tf.tanh(h @ mix))),
            (0, state),
            maximum_iterations=3,
        )
        return tf.reduce_sum(state, axis=1, keepdims=True)

    assert_trains_like_one_device(regression(network), tmp_path, on(2), steps=8)


def test_cross_replica_sum_inside_a_condition(tmp_path, control_flow, on):
    """Gradient accumulation as people write it: apply on every other step."""

    def model_fn(features, labels, mode, params):
        loss = tf.reduce_mean(tf.square(two_layers(features) - labels))
        opt = tf.train.GradientDescentOptimizer(0.05)
        opt = tf.tpu.CrossShardOptimizer(opt) if params["use_tpu"] else opt
        gradients = opt.compute_gradients(loss)
        step = tf.train.get_global_step()
        update = tf.cond(tf.equal(step % 2, 0), lambda: opt.apply_gradients(gradients), tf.no_op)
        with tf.control_dependencies([update]):
            return tpu.TPUEstimatorSpec(mode, loss=loss, train_op=step.assign_add(1))

    assert_trains_like_one_device(model_fn, tmp_path, on(4), steps=9)


def test_without_cross_shard_only_replica_0_counts_and_the_run_says_so(tmp_path, caplog, on):
    model_fn = regression(cross_shard=False)
    stock_estimator(model_fn, tmp_path / "tpu", on(4)).train(input_fn, max_steps=20)
    assert caplog.text.count("trainable weights diverged (dense/bias, dense/kernel") == 1

    def first_quarter(params):
        return input_fn(params).map(lambda x, y: (x[:4], y[:4]))

    stock_estimator(model_fn, tmp_path / "one", "cpu").train(first_quarter, max_steps=20)
    support.assert_same_checkpoints(tmp_path / "one", tmp_path / "tpu")


def test_the_driver_refuses_weights_that_diverge_and_saves_none_of_them(tmp_path, on):
    options = ek.Options(
        model_dir=tmp_path, use_tpu=True, tpu=on(4), train_batch_size=16, max_steps=4
    )
    with pytest.raises(ek.UsageError, match=r"diverged.*CrossShardOptimizer"):
        ek.train_and_evaluate(regression(cross_shard=False), input_fn, None, options)
    assert {path.stem for path in tmp_path.glob("*.index")} <= {"model.ckpt-0"}


def test_an_rnn_inside_a_cond_reads_its_weights_anew_in_each_step(tmp_path):
    def network(x):
        def recurrent():
            with tf.variable_scope("own", initializer=tf.glorot_uniform_initializer(seed=1)):
                cell = tf.nn.rnn_cell.BasicRNNCell(1)
                return tf.nn.dynamic_rnn(cell, x[:, :, None], dtype=tf.float32)[1]

        return tf.cond(tf.reduce_max(x) < 100, recurrent, lambda: x[:, :1])

    assert_trains_like_one_device(regression(network), tmp_path, "virtual://2", steps=7)


def test_batch_norm_keeps_the_statistics_of_replica_0(tmp_path, caplog, on):
    def network(x):
        outputs = two_layers(tf.layers.batch_normalization(x, training=True, momentum=0.0))
        with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
            return tf.identity(outputs)

    stock_estimator(regression(network), tmp_path, on(4)).train(input_fn, max_steps=2)
    moving_mean = support.checkpoint(tmp_path)["batch_normalization/moving_mean"]
    np.testing.assert_allclose(moving_mean, X[16:20].mean(axis=0), atol=1e-6)
    assert "diverged" not in caplog.text


@pytest.mark.parametrize("every", [1, 3])
def test_host_call_receives_each_replicas_rows_in_order(tmp_path, control_flow, every, on):
    received = []

    def model_fn(features, labels, mode, params):
        def host_fn(rows):
            return [tf.py_func(lambda value: received.append(value.copy()), [rows], [])]

        return regression(host_call=(host_fn, [features]))(features, labels, mode, params)

    estimator = stock_estimator(
        model_fn,
        tmp_path,
        on(4),
        iterations_per_loop=6,
        experimental_host_call_every_n_steps=every,
    )
    estimator.train(input_fn, max_steps=12)
    np.testing.assert_array_equal(received, X.reshape(-1, 16, 5)[:12:every])


def test_a_step_that_is_advanced_by_hand_is_read_first(tmp_path, control_flow, on):
    def model_fn(features, labels, mode, params):
        step, total = tf.train.get_global_step(), tf.get_variable("total", initializer=0.0)
        advance = step.assign(step + 1)
        with tf.control_dependencies([two_layers(features)]):
            update = total.assign_add(tf.cast(step, tf.float32))
        _, loss = tf.while_loop(
            lambda i, _: i < 2, lambda i, x: (i + 1, x + tf.cast(advance, tf.float32)), (0, 0.0)
        )
        with tf.control_dependencies([loss]):  # This read does follow the write.
            loss = tf.tpu.cross_replica_sum(tf.cast(step, tf.float32))
        return tpu.TPUEstimatorSpec(mode, loss=loss, train_op=tf.group(advance, update))

    stock_estimator(model_fn, tmp_path, on(2)).train(input_fn, max_steps=10)
    assert support.checkpoint(tmp_path)["total"] == sum(range(10))


def test_two_updates_of_one_average_both_start_from_its_old_value(tmp_path, control_flow, on):
    """A GAN's batch norm makes such a pair, one for the real images and one for the generated."""

    def model_fn(features, labels, mode, params):
        average = tf.get_variable("average", initializer=[1.0, 1.0])
        updates = [average.assign_sub(average * 0.25)]
        with tf.control_dependencies([two_layers(features)]):
            updates.append(average.assign_sub(average * 0.25))
        train_op = tf.group(*updates, tf.train.get_global_step().assign_add(1))
        return tpu.TPUEstimatorSpec(mode, loss=tf.tpu.cross_replica_sum(1.0), train_op=train_op)

    stock_estimator(model_fn, tmp_path, on(2)).train(input_fn, max_steps=10)
    assert support.checkpoint(tmp_path)["average"].tolist() == [0.5**10] * 2


def test_a_step_need_not_use_its_input(tmp_path, control_flow, on):
    def megabytes(params):  # More than the infeed holds.
        return tf.data.Dataset.from_tensors(tf.zeros([16, 1 << 16])).repeat()

    def model_fn(features, mode, params):
        train_op = tf.train.get_global_step().assign_add(1)
        return tpu.TPUEstimatorSpec(mode, loss=tf.tpu.cross_replica_sum(1.0), train_op=train_op)

    estimator = stock_estimator(model_fn, tmp_path, on(2)).train(megabytes, max_steps=20)
    assert estimator.get_variable_value("global_step") == 20


@pytest.mark.parametrize("control_flow", ["v1"], indirect=True)
def test_1x_code_sees_the_tpu_and_can_step_outside_of_it(tmp_path, control_flow, on):
    def look():
        context = tf.get_default_graph()._get_control_flow_context()  # noqa: SLF001
        seen.append(control_flow_util.GetContainingXLAContext(context) is not None)
        return 1.0

    def network(x):
        with tf.control_dependencies(None):
            start = tf.ones([])
        scale = tf.Variable(start, name="scale", use_resource=True)
        return two_layers(x) * scale * look() * tf.cond(x[0, 0] > 0, look, look)

    seen = []
    assert_trains_like_one_device(regression(network), tmp_path, on(2), steps=2)
    assert seen == [False] * 3 + [True] * 3


@pytest.mark.parametrize("control_flow", ["v1"], indirect=True)
def test_each_replica_may_have_variables_of_its_own(tmp_path, control_flow, on):
    def model_fn(features, labels, mode, params):
        with tf.control_dependencies(None):
            own = [tf.Variable(float(i), name=f"own_{i}", use_resource=True) for i in range(4)]
        context = tf.get_default_graph()._get_control_flow_context().outer_context  # noqa: SLF001
        handle = context.get_replicated_var_handle("own", "own", own)
        add = tf.raw_ops.AssignAddVariableOp(resource=handle, value=tf.reduce_sum(labels))
        train_op = tf.group(add, tf.train.get_global_step().assign_add(1))
        return tpu.TPUEstimatorSpec(mode, loss=tf.tpu.cross_replica_sum(1.0), train_op=train_op)

    stock_estimator(model_fn, tmp_path, on(4)).train(input_fn, max_steps=10)
    found = [support.checkpoint(tmp_path)[f"own_{i}"] for i in range(4)]
    np.testing.assert_allclose(found, range(4) + Y[:160].reshape(10, 4, 4).sum((0, 2)), atol=1e-4)


def test_hooks_run_once_per_loop(tmp_path, on):
    class Steps(tf.train.SessionRunHook):
        def after_run(self, run_context, run_values):
            seen.append(run_context.session.run(tf.train.get_global_step()))

    seen = []
    estimator = stock_estimator(regression(), tmp_path, on(2))
    estimator.train(input_fn, max_steps=16, hooks=[Steps()])
    estimator.train(input_fn, steps=2, hooks=[Steps()])
    assert seen == [7, 14, 16, 18]


def test_scaffold_fn_warm_starts(tmp_path, trained, on):
    def scaffold_fn():
        tf.train.init_from_checkpoint(str(trained), {"dense/": "dense/"})
        return tf.train.Scaffold()

    frozen = regression(
        optimizer=lambda: tf.train.GradientDescentOptimizer(0.0), scaffold_fn=scaffold_fn
    )
    stock_estimator(frozen, tmp_path, on(2)).train(input_fn, max_steps=1)
    np.testing.assert_array_equal(
        support.checkpoint(tmp_path)["dense/kernel"], support.checkpoint(trained)["dense/kernel"]
    )


MODES = [Input.PER_HOST_V1, Input.PER_HOST_V2, Input.BROADCAST]


@pytest.mark.parametrize("mode", MODES)
def test_evaluate(trained, control_flow, mode, on):
    estimator = stock_estimator(regression(), trained, on(4), per_host_input_for_training=mode)
    metrics = estimator.evaluate(input_fn, steps=3)
    errors = np.square(numpy_two_layers(support.checkpoint(trained), X[:48]) - Y[:48])
    assert metrics["mse"] == pytest.approx(errors.mean(), rel=1e-5)
    replica_0 = errors if mode == Input.BROADCAST else errors.reshape(3, 4, 4)[:, 0]
    assert metrics["loss"] == pytest.approx(replica_0.mean(), rel=1e-5)


@pytest.mark.parametrize("mode", MODES)
def test_predict_pads_and_trims_the_last_batch(trained, control_flow, mode, on):
    estimator = stock_estimator(regression(), trained, on(4), per_host_input_for_training=mode)
    rows = estimator.predict(
        lambda params: tf.data.Dataset.from_tensor_slices(X[:37]).batch(params["batch_size"])
    )
    expected = numpy_two_layers(support.checkpoint(trained), X[:37])
    np.testing.assert_allclose([row["outputs"] for row in rows], expected, atol=1e-5)


def test_predictions_can_be_abandoned(trained, on):
    estimator = stock_estimator(regression(), trained, on(2))
    rows = estimator.predict(lambda params: input_fn(params).repeat())
    np.testing.assert_array_equal(next(rows)["features"], X[0])
    rows.close()


def test_cluster_resolver(tmp_path, monkeypatch):
    resolver = tf.distribute.cluster_resolver.TPUClusterResolver("virtual://4")
    assert resolver.num_accelerators() == {"TPU": 4}
    assert copy.deepcopy(resolver).master() == "virtual://4"
    config = tpu.RunConfig(cluster=resolver, model_dir=str(tmp_path))
    estimator = tpu.TPUEstimator(regression(), config=config, train_batch_size=16)
    assert estimator.train(input_fn, max_steps=3).get_variable_value("global_step") == 3

    monkeypatch.setenv("TPU_NAME", "virtual://6/hosts=3")
    metadata = tf.distribute.cluster_resolver.TPUClusterResolver().get_tpu_system_metadata()
    assert (metadata.num_cores, metadata.num_hosts) == (6, 3)


class TestErrorsEndTheRun:
    def test_in_one_replica(self, tmp_path, control_flow):
        def network(x):
            poisoned = tf.reduce_any(tf.equal(x, X[16 * 3 + 9, 0]))
            with tf.control_dependencies([tf.Assert(~poisoned, ["bad row"])]):
                return two_layers(tf.identity(x))

        estimator = stock_estimator(regression(network), tmp_path, "virtual://4")
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"(?s)On replica 2: .*bad row"):
            estimator.train(input_fn, max_steps=20)

    @pytest.mark.parametrize("method", ["train", "evaluate", "predict"])
    def test_in_the_input(self, trained, control_flow, method, on):
        def failing(params):
            def check(index, batch):
                with tf.control_dependencies([tf.Assert(index < 2, ["bad record"])]):
                    return tf.nest.map_structure(tf.identity, batch)

            return input_fn(params).enumerate().map(check)

        run = getattr(stock_estimator(regression(), trained, on(2)), method)
        with pytest.raises(tf.errors.InvalidArgumentError, match="bad record"):
            list(run(failing)) if method == "predict" else run(failing, steps=5)

    def test_input_that_runs_out(self, tmp_path, on):
        estimator = stock_estimator(regression(), tmp_path, on(2))
        with pytest.raises(tf.errors.OutOfRangeError, match="The input ran out"):
            estimator.train(lambda params: input_fn(params).take(9), max_steps=20)

    def test_batch_that_breaks_its_static_shape(self, tmp_path, on):
        def lying(params):
            def claim(x, y):
                x.set_shape([16, 5])
                y.set_shape([16, 1])
                return x, y

            return tf.data.Dataset.from_tensor_slices((X[:20], Y[:20])).batch(16).map(claim)

        with pytest.raises(tf.errors.InvalidArgumentError, match=r"(?i)shape"):
            stock_estimator(regression(), tmp_path, on(2)).train(lying, max_steps=2)

    def test_in_the_host_call(self, tmp_path, on):
        def model_fn(features, labels, mode, params):
            host_call = (lambda rows: [tf.debugging.check_numerics(rows / 0, "no good")], [labels])
            return regression(host_call=host_call)(features, labels, mode, params)

        with pytest.raises(tf.errors.InvalidArgumentError, match="no good"):
            stock_estimator(model_fn, tmp_path, on(2)).train(input_fn, max_steps=20)
