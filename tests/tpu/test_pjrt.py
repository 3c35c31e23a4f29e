"""What only `pjrt://` does. test_estimator.py has what it shares with the virtual TPU."""

import json

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from scipy import stats
from tensorflow.python.tpu.ops import tpu_ops

from estimator_kit import UsageError, train
from estimator_kit.tpu.xla import requirements
from model_fns.networks import jax_pair
from tests import support
from tests.support import stock_estimator, tpu
from tests.tpu.test_estimator import (
    X,
    assert_trains_like_one_device,
    input_fn,
    regression,
    two_layers,
)

pytestmark = support.needs_pjrt


def sent_to_the_host(make, tmp_path, address="pjrt://cpu:4", steps=3, seed=1):
    """Trains, and returns what `make` gives in each step and replica."""
    received = []

    def model_fn(features, labels, mode, params):
        def host_fn(rows):
            return [tf.py_func(lambda value: received.append(value.copy()), [rows], [])]

        host_call = host_fn, [make(features)[None]]
        return regression(host_call=host_call)(features, labels, mode, params)

    config = tpu.RunConfig(
        master=address, model_dir=str(tmp_path), tf_random_seed=seed, save_checkpoints_secs=None
    )
    tpu.TPUEstimator(model_fn, config=config, train_batch_size=16).train(input_fn, steps=steps)
    return np.array(received)


def draws(_):
    def body(i, rows):
        row = tf.cond(i > 0, lambda: tf.random.uniform([4]), lambda: tf.random.normal([4]))
        return i + 1, rows.write(i, row)

    _, rows = tf.while_loop(lambda i, _: i < 3, body, (0, tf.TensorArray(tf.float32, 3)))
    in_a_function = tf.function(lambda: tf.random.uniform([1, 4]))
    return tf.concat([rows.stack(), tf.random.uniform([1, 4]), in_a_function(), in_a_function()], 0)


def test_draws_differ_by_replica_step_and_pass_and_repeat_under_a_seed(tmp_path, control_flow):
    first, again, other = (sent_to_the_host(draws, tmp_path, seed=seed) for seed in (1, 1, 2))
    # TensorFlow gives the first op of each function the same seed, so those are not compared.
    for of_one_op in np.split(first, [1, 3, 4], axis=2):
        assert len(np.unique(of_one_op)) == of_one_op.size
    np.testing.assert_array_equal(first, again)
    assert not np.isin(first, other).any()


def test_draws_without_a_seed_differ_between_runs(tmp_path):
    first, second = (sent_to_the_host(draws, tmp_path, steps=1, seed=None) for _ in range(2))
    assert len(np.unique([first, second])) > 0.99 * 2 * first.size


def test_each_random_op_has_its_distribution(tmp_path):
    size = 1000

    def make(_):
        bounded = tf.raw_ops.ParameterizedTruncatedNormal(
            shape=[1, size], means=[1.0], stdevs=[2.0], minvals=[0.0], maxvals=[5.0]
        )
        kinds = [
            tf.random.uniform([size], 2, 3),
            tf.random.normal([size]),
            tf.random.truncated_normal([size]),
            bounded[0],
            tf.random.uniform([size], 3, 5, tf.int32),
            tf.random.categorical(np.log(np.float32([[0.2, 0.8]])), size)[0],
            tf.nn.dropout(tf.ones([size]), rate=0.25),
            tf.random.shuffle(tf.range(size)),
        ]
        return tf.stack([tf.cast(each, tf.float32) for each in kinds])

    found = sent_to_the_host(make, tmp_path, "pjrt://cpu:1", steps=1)[0, 0]
    laws = [
        stats.uniform(2, 1),
        stats.norm(),
        stats.truncnorm(-2, 2),
        stats.truncnorm(-0.5, 2, 1, 2),
    ]
    assert all(stats.kstest(x, law.cdf).pvalue > 1e-3 for x, law in zip(found, laws, strict=False))
    np.testing.assert_allclose(found[4:7].mean(axis=1), [3.5, 0.8, 1], atol=0.06)
    assert sorted(found[7]) == list(range(size)) != list(found[7])


def test_collectives_equal_numpy(tmp_path):
    def make(x):
        grouped = tf.tpu.cross_replica_sum(x, [[0, 2], [1, 3]])
        permuted = tpu_ops.collective_permute(x, [[0, 1], [1, 2], [2, 0]])
        return tf.stack([grouped, permuted, tpu_ops.all_to_all(x, 0, 0, 4)])

    found, x = sent_to_the_host(make, tmp_path, steps=1)[0], X[:16].reshape(4, 4, 5)
    np.testing.assert_allclose(found[:, 0], x + x[[2, 3, 0, 1]], atol=1e-6)
    np.testing.assert_array_equal(found[:, 1], [x[2], x[0], x[1], 0 * x[3]])
    np.testing.assert_array_equal(found[:, 2], x.transpose(1, 0, 2))


def test_a_size_may_depend_on_the_data(tmp_path):
    def make(x):
        return tf.reduce_mean(tf.boolean_mask(x, x > 0))

    found = sent_to_the_host(make, tmp_path, steps=2)
    expected = [x[x > 0].mean() for x in X[:32].reshape(8, 4, 5)]
    np.testing.assert_allclose(found.ravel(), expected, atol=1e-6)


def test_nearest_neighbour_resizing_has_the_gradient_of_tensorflows_own_kernel(tmp_path):
    def gradients(x):
        images, found = tf.reshape(x, [1, 2, 5, 2]), []
        for size in ([4, 10], [7, 3]):
            for rounding in ({}, {"align_corners": True}, {"half_pixel_centers": True}):
                resized = tf.image.resize_nearest_neighbor(images, size, **rounding)
                found += tf.gradients(tf.square(tf.cumsum(resized, axis=2)), x)
        return tf.stack(found)

    with tf.Graph().as_default(), tf.Session() as session:
        expected = session.run([gradients(tf.constant(x)) for x in X[:16].reshape(4, 4, 5)])
    found = sent_to_the_host(gradients, tmp_path, steps=1)[0]
    np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-4)


def test_weights_return_only_when_they_are_read(tmp_path, monkeypatch):
    from estimator_kit.tpu.pjrt.executor import PjrtExecutor

    moves, run_ports = [], PjrtExecutor._run_lightly  # noqa: SLF001

    def spy(executor, fetches, targets, feeds):
        fetches, targets = list(fetches), list(targets)
        moves.extend(x.split("/")[1] for x in (*fetches, *targets) if x.endswith("/dense/kernel"))
        return run_ports(executor, fetches, targets, feeds)

    class Loops(tf.train.SessionRunHook):
        def after_run(self, run_context, run_values):
            moves.append("loop")
            if moves.count("loop") == 2:
                run_context.session.run([tf.trainable_variables()[0]] * 2)

    monkeypatch.setattr(PjrtExecutor, "_run_lightly", spy)
    estimator = stock_estimator(regression(), tmp_path, "pjrt://cpu:2", iterations_per_loop=4)
    estimator.train(input_fn, max_steps=20, hooks=[Loops()])
    # The last is for the checkpoint.
    assert moves == ["read", "loop", "loop", "store", "loop", "loop", "loop", "store"]


def test_a_closed_session_leaves_no_weights_on_the_devices(tmp_path):
    from estimator_kit.tpu.pjrt.backend import _find_devices

    def network(x):
        return two_layers(tf.layers.dense(x, 77))

    def held():
        client = _find_devices("pjrt://cpu:2", "cpu", 2, None)[0].client
        return sum(each.shape == (5, 77) for each in client.live_arrays())

    class Looks(tf.train.SessionRunHook):
        def end(self, session):
            counts.append(held())

    counts = []
    estimator = stock_estimator(regression(network), tmp_path, "pjrt://cpu:2")
    estimator.train(input_fn, max_steps=2, hooks=[Looks()])
    assert counts[0] > held() == 0


def test_what_the_host_reads_and_writes_is_as_on_the_virtual_tpu(tmp_path):
    class Halves(tf.train.SessionRunHook):
        def begin(self):
            kernel = tf.trainable_variables()[0]
            self.halve = kernel[0].assign(kernel[0] / 2)

        def after_run(self, run_context, run_values):
            run_context.session.run(self.halve)

    def model_fn(features, labels, mode, params):
        def host_fn(rows):
            step = tf.train.get_global_step()
            return [tf.cond(rows[0, 0] < 100, lambda: step + 0, lambda: step - 1)]

        return regression(host_call=(host_fn, [labels]))(features, labels, mode, params)

    for name, address in (("virtual", "virtual://2"), ("pjrt", "pjrt://cpu:2")):
        estimator = stock_estimator(model_fn, tmp_path / name, address)
        estimator.train(input_fn, max_steps=20, hooks=[Halves()])
    support.assert_same_checkpoints(tmp_path / "virtual", tmp_path / "pjrt")


def test_the_input_runs_only_so_far_ahead_in_a_long_loop(tmp_path):
    made, leads, steps = [], [], 300

    def megabytes(params):
        def note(index):
            made.append(index)
            return np.zeros((1, 1 << 18), np.float32)

        def batch(index):
            return tf.ensure_shape(tf.py_func(note, [index], tf.float32), [1, 1 << 18])

        return tf.data.Dataset.range(steps).map(batch)

    def model_fn(features, mode, params):
        host_fn = lambda _: [tf.py_func(lambda _: leads.append(len(made) - len(leads)), [_], [])]  # noqa: E731
        train_op = tf.train.get_global_step().assign_add(1)
        return tpu.TPUEstimatorSpec(
            mode, loss=features[0, 0], train_op=train_op, host_call=(host_fn, [features])
        )

    estimator = stock_estimator(model_fn, tmp_path, "pjrt://cpu:1", 1, iterations_per_loop=steps)
    estimator.train(megabytes, steps=steps)
    assert len(leads) == steps
    assert max(leads) < 80


@pytest.mark.exhaustive
@pytest.mark.large
def test_long_loops_of_small_convolutions_do_not_jam_the_cpu_devices(tmp_path):
    # A jam aborts the process.
    flags = ["--use-tpu", "--tpu=pjrt://cpu:8", "--max-steps=1000", f"--model-dir={tmp_path}"]
    done = support.python("-m", "estimator_kit.train", *flags)
    assert done.returncode == 0, done.stderr
    assert support.checkpoint(tmp_path)["global_step"] == 1000


def test_a_weight_that_turns_nan_ends_the_run_by_name(tmp_path):
    model_fn = regression(lambda x: two_layers(x) / 0)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"Gradient for dense.* is NaN"):
        stock_estimator(model_fn, tmp_path, "pjrt://cpu:2").train(input_fn, max_steps=20)


def test_a_checkpoint_moves_between_all_devices(tmp_path):
    flags = ["--model=mlp", "--optimizer=momentum", "--seed=1", "--limit=64"]
    assert train.main([*flags, "--max-steps=16", f"--model-dir={tmp_path}/cpu"]) == 0
    for last, address in enumerate(["pjrt://cpu:8", "virtual://4", "pjrt://cpu:2", None], 1):
        device = ["--use-tpu", f"--tpu={address}"] if address else []
        assert (
            train.main([*flags, f"--max-steps={4 * last}", f"--model-dir={tmp_path}/all", *device])
            == 0
        )
    support.assert_same_checkpoints(tmp_path / "cpu", tmp_path / "all")


@pytest.mark.exhaustive
def test_evaluations_amid_training_equal_one_devices(tmp_path):
    flags = ["--model=mlp", "--optimizer=momentum", "--seed=1", "--limit=50", "--max-steps=6"]
    flags += ["--eval-every-steps=2", "--microbatches=2", "--moving-average-decay=0.5"]
    for name, device in (("cpu", []), ("pjrt", ["--use-tpu", "--tpu=pjrt://cpu:4"])):
        assert train.main([*flags, f"--model-dir={tmp_path / name}", *device]) == 0
    losses = [support.scalars(tmp_path / name / "eval", "loss") for name in ("cpu", "pjrt")]
    assert len(losses[0]) == 3
    np.testing.assert_allclose(*losses, rtol=1e-5)
    assert json.loads((tmp_path / "pjrt/result.json").read_text())["metrics"]["examples"] == 50


@pytest.mark.parametrize(
    ("network", "words"),
    [
        (lambda x: tf.reshape(tf.py_func(np.tanh, [x], tf.float32), x.shape), "compile PyFunc"),
        (lambda x: tf.raw_ops.Switch(data=x, pred=x[0, 0] > 0)[1], "Switch and Merge"),
    ],
)
def test_a_missing_op_is_named(tmp_path, network, words):
    model_fn = regression(lambda x: two_layers(network(x)))
    with pytest.raises(UsageError, match=words):
        stock_estimator(model_fn, tmp_path, "pjrt://cpu:2").train(input_fn, max_steps=1)


def test_a_hand_written_program_is_refused(graph):
    doubled = tf.tpu.rewrite(lambda x: 2 * x, [tf.constant(1.0)])
    with tf.Session("pjrt://cpu:1") as session, pytest.raises(UsageError, match="virtual://N"):
        session.run(doubled)


@pytest.mark.parametrize(
    ("address", "words"),
    [
        ("pjrt://cpu:0", "not a PJRT address"),
        ("pjrt://gpu:2", "not a PJRT address"),
        ("pjrt:cpu", "not a TPU address"),
        ("pjrt://tpu/hosts=2", "same command on each host"),
    ],
)
def test_bad_addresses(tmp_path, capsys, address, words):
    assert train.main([f"--model-dir={tmp_path}", "--use-tpu", f"--tpu={address}"]) == 2
    assert words in capsys.readouterr().err


ACCELERATORS = """
import sys
import estimator_kit as ek
ek.install()
import tensorflow.compat.v1 as tf
from tensorflow.python.eager import context

context.context()._initialize_physical_devices()
gpu = context.PhysicalDevice("/physical_device:GPU:0", "GPU")
context.context()._physical_devices.append(gpu)
context.context()._visible_device_list.append(gpu)
sys.modules["libtpu"] = None
for kind in ("gpu", "tpu"):
    try:
        ek.make_run_config(ek.Options(use_tpu=True, tpu=f"pjrt://{kind}"))
    except ek.UsageError as error:
        print(error)
session = tf.Session(config=tf.ConfigProto(device_count={"GPU": 1}))
print(tf.config.get_visible_devices("GPU"), session._config.device_count["GPU"])
"""


def test_accelerators_are_kept_from_tensorflow_and_missed_clearly():
    done = support.python("-c", ACCELERATORS, JAX_PLATFORMS="cpu")
    gpu, tpu_, seen = done.stdout.splitlines() or [done.stderr]
    assert "JAX finds no device for pjrt://gpu" in gpu
    assert "estimator-kit[xla]" in tpu_ or "Linux on x86-64" in tpu_
    assert seen == "[] 0"


UNREAD_PREDICTIONS = """
import sys
import estimator_kit as ek

ek.install()
import tensorflow.compat.v1 as tf

def model_fn(features, mode, params):
    return tf.estimator.tpu.TPUEstimatorSpec(mode, {"y": features @ tf.get_variable("w", [4, 3])})

def input_fn(params):
    return tf.data.Dataset.from_tensors(tf.ones([8, 4])).repeat(int(sys.argv[1]))

config = tf.estimator.tpu.RunConfig(master="pjrt://cpu:8", model_dir=".")
sizes = {"train_batch_size": 8, "predict_batch_size": 8}
rows = tf.estimator.tpu.TPUEstimator(model_fn, config=config, **sizes).predict(input_fn)
print(len(next(rows)["y"]))
"""


@pytest.mark.exhaustive
@pytest.mark.parametrize("batches", [3, -1], ids=["all fed", "endless"])
def test_a_script_may_end_with_predictions_unread(tmp_path, batches):
    done = support.python("-c", UNREAD_PREDICTIONS, batches, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "3\n"), done.stderr[-2000:]


@pytest.mark.parametrize("tpu_type", ["v5e-8", "v6e-8"])
def test_the_very_program_that_runs_compiles_for_a_tpu(tmp_path, monkeypatch, tpu_type):
    if missing := requirements.missing("tpu"):
        pytest.skip(missing)
    from estimator_kit.tpu.xla import compiler, loop
    from estimator_kit.tpu.xla.tpu_types import TpuType

    launched, program = [], loop.DeviceLoop
    monkeypatch.setattr(loop, "DeviceLoop", lambda x, *y: launched.append(x) or program(x, *y))
    flags = ["--use-tpu", "--tpu=pjrt://cpu:8", "--max-steps=1", "--model=mlp", "--dropout=0.1"]
    assert train.main([*flags, f"--model-dir={tmp_path}"]) == 0
    with compiler.started(TpuType.parse(tpu_type)) as started:
        assert [started.compile(each).refusal for each in launched] == [None, None]


def solves_in_jax(x):
    """JAX has a branch of `solve` for each platform."""
    import jax.numpy as jnp

    def init(key, example):
        return {"ridge": jnp.ones(5)}

    def apply(weights, x):
        return jnp.linalg.solve(x.T @ x + jnp.diag(weights["ridge"]), x.T).T

    return two_layers(jax_pair.call(init, apply, x, True, tf.float32))


def test_jax_code_takes_the_branch_of_the_platform(tmp_path):
    from estimator_kit.tpu.xla import lowering, parts

    graphs = []

    def network(x):
        with tf.init_scope():
            graphs.append(tf.get_default_graph())
        return solves_in_jax(x)

    stock_estimator(regression(network), tmp_path, "pjrt://cpu:1").train(input_fn, steps=1)
    solvers = {"cpu": b"lapack_sgetrf", "gpu": b"cusolver_getrf", "tpu": b"LuDecomposition"}
    for platform, solver in solvers.items():
        hlo = lowering.lower(parts.split_graph(graphs[0]).step(), platform).computation.hlo
        assert [each for each in solvers.values() if each in hlo] == [solver]


def gathers(within, scale=lambda table: table):
    def network(x):
        table = tf.get_variable("table", initializer=np.float32(np.eye(3, x.shape[1])))

        def add(x):
            return x + tf.gather(scale(table), tf.cast(x[:, 0] > 0, tf.int32))

        if within == "branch":
            return two_layers(tf.cond(tf.train.get_global_step() > 0, lambda: add(x), lambda: x))
        loop = tf.while_loop(lambda x: True, add, [x], maximum_iterations=2)
        return two_layers(tf.nest.flatten(loop)[0])

    return regression(network)


@pytest.mark.parametrize("control_flow", ["v1"], indirect=True)
@pytest.mark.parametrize("within", ["branch", "loop"])
def test_a_sparse_gradient_in_control_flow_gets_advice_that_works(tmp_path, control_flow, within):
    with pytest.raises(UsageError, match=r"Gather from `table \* 1` there"):
        stock_estimator(gathers(within), tmp_path / "a", "pjrt://cpu:2").train(input_fn, steps=1)
    model_fn = gathers(within, lambda table: table * 1)
    assert_trains_like_one_device(model_fn, tmp_path, "pjrt://cpu:2", steps=3)


@pytest.mark.parametrize("control_flow", ["v1"], indirect=True)
@pytest.mark.parametrize("fault", ["waits for its own result", "'w' has no static shape"])
def test_a_step_that_xla_cannot_be_given_is_explained(tmp_path, control_flow, fault):
    def model_fn(features, labels, mode, params):
        w = tf.Variable(1.0, name="w", shape=tf.TensorShape(None if "shape" in fault else []))
        loss = tf.while_loop(lambda x: True, tf.sin, [tf.reshape(w, [])], maximum_iterations=2)
        with tf.control_dependencies([loss] if "waits" in fault else []):
            step = tf.train.GradientDescentOptimizer(0.1).minimize(loss, tf.train.get_global_step())
        return tpu.TPUEstimatorSpec(mode, loss=loss, train_op=step)

    with pytest.raises(UsageError, match=fault):
        stock_estimator(model_fn, tmp_path, "pjrt://cpu:1").train(input_fn, steps=1)


IN_TURNS = """
import sys
import jax
from tests.tpu.pod import script

def note(event, *_, **labels):
    if event.endswith("backend_compile_duration") and "_steps" in labels["fun_name"]:
        print("program")
    if event.endswith("cache_misses"):
        print("miss")

jax.monitoring.register_event_duration_secs_listener(note)
jax.monitoring.register_event_listener(note)
script.run("pjrt://cpu:2", sys.argv[1], "Everything")
"""


@pytest.mark.exhaustive
@pytest.mark.large
def test_each_program_is_compiled_once_and_a_restart_finds_it_on_disk(tmp_path):
    cache = {"JAX_ENABLE_COMPILATION_CACHE": "true", "XDG_CACHE_HOME": str(tmp_path / "cache")}
    cache["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    said = []
    for run in "12":
        arguments = "-c", f"import estimator_kit as ek; ek.install()\n{IN_TURNS}", tmp_path / run
        done = support.python(*arguments, PYTHONHASHSEED=run, **cache)
        assert done.returncode == 0, done.stderr[-3000:]
        said.append(done.stdout.split())
    assert said[0].count("program") == 2  # Two turns, of training and of evaluation.
    assert ("miss" in said[0], "miss" in said[1]) == (True, False)
    assert list((tmp_path / "cache/estimator-kit/xla").iterdir())
