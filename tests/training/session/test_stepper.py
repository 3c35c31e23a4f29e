"""The driver's shortcuts change no result. Stock Estimator gives the expected ones."""

import functools
import os
import threading

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from tensorflow.python.ops.data_flow_ops import StagingArea

import estimator_kit as ek
import input_fns
import model_fns
from estimator_kit.compat.driver import program
from estimator_kit.compat.speed import fast_estimators, sessions, step_cost
from estimator_kit.job import input_checks
from tests import support
from tests.training.support import ON_BOTH, AtStep, counter, numbers, run, saved_steps

RANDOM = np.random.default_rng(0)
IMAGES, LABELS = RANDOM.random((200, 28, 28, 1), np.float32), RANDOM.integers(0, 3, 200)
ROWS = IMAGES[:, 0, :6, 0]
NOTE = "gives feeds or run options in every step"


def built(network):
    rate = model_fns.schedules.exponential(0.01, decay_steps=5, decay_rate=0.5)
    optimizer = model_fns.optimizers.momentum(rate)
    return model_fns.model_fn_builder(network, model_fns.Classification(3), optimizer)


def legacy(hidden=lambda x: tf.layers.dense(x, 8), **fields):
    def model_fn(features, labels, mode, params):
        logits = tf.layers.dense(hidden(features), 3)
        if mode == "infer":
            return tf.estimator.tpu.TPUEstimatorSpec(mode, {"logits": logits})
        loss = tf.losses.sparse_softmax_cross_entropy(labels, logits)
        with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
            step = tf.train.AdamOptimizer(0.01).minimize(loss, tf.train.get_global_step())
        extra = {name: make(loss) for name, make in fields.items()}
        return tf.estimator.tpu.TPUEstimatorSpec(mode, loss=loss, train_op=step, **extra)

    return model_fn


def rows(params, size=8):
    return tf.data.Dataset.from_tensor_slices((ROWS, LABELS)).repeat().batch(size)


def one_shot(params):
    return tf.data.make_one_shot_iterator(rows(params)).get_next()


def reinitializable(params):
    dataset = rows(params)
    iterator = tf.data.Iterator.from_structure(
        tf.data.get_output_types(dataset), tf.data.get_output_shapes(dataset)
    )
    tf.add_to_collection(tf.GraphKeys.TABLE_INITIALIZERS, iterator.make_initializer(dataset))
    return iterator.get_next()


def queued(params):
    return tf.train.batch([ROWS, LABELS], 8, enqueue_many=True)


def generated(params):
    pairs = iter(zip(ROWS, LABELS, strict=True))  # It runs out, and so needs a new call.
    return tf.data.Dataset.from_generator(lambda: pairs, (tf.float32, tf.int64), ([6], [])).batch(8)


def noisy(x):
    x = tf.layers.batch_normalization(tf.layers.dense(x, 8), training=True)
    return tf.nn.dropout(x, rate=0.3, seed=5)


def with_reference_variables(x):
    return x * tf.get_variable("gain", initializer=tf.ones([6]), use_resource=False)


def looping(x):
    x = tf.layers.dense(x, 8)
    return tf.while_loop(lambda i, _: i < 3, lambda i, x: (i + 1, tf.tanh(x)), (0, x))[1]


def staged(x):
    area = StagingArea([tf.float32], [x.shape])
    tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, area.put([x]))
    return tf.identity(area.get()[0])


def branching(x):
    weight = tf.get_variable("weight", [6, 6], use_resource=True)
    return x * tf.cond(x[0, 0] > 0, lambda: tf.reduce_sum(x @ weight), lambda: 0.0)


def options_for(folder, **more):
    usual = {"train_batch_size": 8, "max_steps": 20, "seed": 1, "save_checkpoints_steps": 7}
    return ek.Options(model_dir=folder, **usual | more)


def is_small(model_fn, input_fn, folder, batch_size=16):
    def judge(program):
        return step_cost.is_small([program.work], program.datasets)

    estimator = ek.make_estimator(model_fn, options_for(folder, train_batch_size=batch_size))
    fast_estimators.choose(estimator, is_fast=False)  # As the driver does with its own.
    return program.drive_training(estimator, input_checks.taking_params(input_fn), [], judge)


def train_both_ways(folder, model_fn, input_fn, make_hooks=list, **more):
    fast, plain = (options_for(folder / name, **more) for name in ("fast", "plain"))
    hooks = make_hooks(), make_hooks()
    ek.train_and_evaluate(model_fn, input_fn, None, fast, hooks=hooks[0])
    ek.make_estimator(model_fn, plain).train(input_fn, hooks[1], max_steps=plain.max_steps)
    support.assert_same_checkpoints(folder / "fast", folder / "plain", 1e-6)
    return hooks


@pytest.mark.parametrize("name", ["mlp", "template_cnn", "fashion_cnn"])
def test_a_built_model_gets_the_weights_and_logs_of_stock_estimator(tmp_path, name):
    input_fn = input_fns.input_fn_builder((IMAGES, LABELS), training=True)
    train_both_ways(tmp_path, built(getattr(model_fns.networks, name)), input_fn, log_every_steps=6)
    assert saved_steps(tmp_path / "fast") == [7, 14, 20]
    for tag in ("loss", "learning_rate"):
        fast, plain = (support.scalars(tmp_path / each, tag) for each in ("fast", "plain"))
        assert [step for step, _ in fast] == [6, 12, 18]
        np.testing.assert_allclose(fast, plain, rtol=1e-5)


@pytest.mark.parametrize("hidden", [noisy, with_reference_variables, looping])
def test_a_legacy_model_fn_gets_the_weights_of_stock_estimator(tmp_path, hidden, control_flow):
    train_both_ways(tmp_path, legacy(hidden), rows)


@pytest.mark.parametrize("input_fn", [one_shot, reinitializable, queued, generated])
def test_each_style_of_input_fn_gives_the_weights_of_stock_estimator(tmp_path, input_fn):
    train_both_ways(tmp_path, legacy(), input_fn)


class Meddler(tf.train.SessionRunHook):
    """Feeds, fetches and traces in some steps, and stops in the twelfth."""

    def __init__(self):
        self.results, self.traced = [], []

    def before_run(self, run_context):
        if len(self.results) % 3:
            return None
        feeds = {run_context.session.graph.get_tensor_by_name("gain:0"): 0.5}
        trace = tf.RunOptions(trace_level=tf.RunOptions.SOFTWARE_TRACE)
        return tf.train.SessionRunArgs({"loss": run_context.original_args.fetches[1]}, feeds, trace)

    def after_run(self, run_context, run_values):
        self.results.append(run_values.results and run_values.results["loss"])
        self.traced.append(bool(run_values.run_metadata.step_stats.dev_stats))
        if len(self.results) == 12:
            run_context.request_stop()


def test_a_hook_sees_and_changes_what_it_does_under_stock_estimator(tmp_path, caplog):
    model_fn = legacy(lambda x: x * tf.placeholder_with_default(1.0, [], "gain"))
    (fast,), (plain,) = train_both_ways(tmp_path, model_fn, rows, lambda: [Meddler()])
    assert fast.results == pytest.approx(plain.results)
    assert fast.traced == plain.traced == [True, False, False] * 4
    assert saved_steps(tmp_path / "fast") == [7, 12]


def test_a_hook_finds_the_input_by_its_usual_name_and_the_highest_trace_level(tmp_path):
    class Asker(tf.train.SessionRunHook):
        def __init__(self, level):
            self.options = tf.RunOptions(trace_level=level)

        def before_run(self, run_context):
            return tf.train.SessionRunArgs("IteratorGetNext:1", options=self.options)

        def after_run(self, run_context, run_values):
            self.seen = run_values.results.tolist(), run_values.options.trace_level

    fast, plain = train_both_ways(tmp_path, legacy(), rows, lambda: [Asker(3), Asker(1)])
    assert fast[1].seen == plain[1].seen == (LABELS[152:160].tolist(), 3)


def test_a_hook_can_stop_the_run_through_the_coordinator(tmp_path):
    class Stopper(tf.train.SessionRunHook):
        def after_create_session(self, session, coord):
            self.stop = coord.request_stop

    stopper = Stopper()
    assert run(tmp_path, hooks=[stopper, AtStep([4], lambda _: stopper.stop())]).global_step == 4


@pytest.mark.parametrize(("timeout", "notes"), [(60_000, 1), (0, 0)])
def test_a_hook_that_slows_every_step_is_named_once(tmp_path, caplog, timeout, notes):
    class Asker(tf.train.SessionRunHook):
        def before_run(self, context):
            options = tf.RunOptions(timeout_in_ms=timeout) if timeout else None
            return tf.train.SessionRunArgs(tf.train.get_global_step(), options=options)

    options = options_for(tmp_path, max_steps=120, save_checkpoints_steps=100)
    ek.train_and_evaluate(legacy(training_hooks=lambda _: [Asker()]), rows, None, options)
    assert caplog.text.count(f"Asker {NOTE}") == notes


def test_a_host_call_runs_in_every_step_and_summaries_on_the_logged_ones(tmp_path):
    seen = []

    def host_call(features):
        tf.summary.scalar("first", features[0])
        return lambda x: tf.py_func(lambda x: seen.append(x[0]), [x], []), [features]

    run(tmp_path, counter(host_call=host_call), max_steps=7, log_every_steps=3)
    assert seen == [0, 2, 4, 6, 0, 2, 4]
    assert support.scalars(tmp_path, "first") == [(1, 0), (3, 4), (6, 2)]


def test_a_list_of_summaries_is_written_when_the_step_advances_by_two(tmp_path):
    def model_fn(features, mode):
        summary = tf.summary.scalar("first", features[0])
        scaffold = tf.train.Scaffold(summary_op=[summary, tf.summary.merge_all()])
        step = tf.train.get_global_step().assign_add(2)
        return tf.estimator.EstimatorSpec(mode, features, features[0], step, scaffold=scaffold)

    run(tmp_path, model_fn, max_steps=14, log_every_steps=4, eval_steps=0)
    assert sorted({step for step, _ in support.scalars(tmp_path, "first")}) == [2, 6, 10, 14]


@pytest.mark.skipif(sessions.CORES < 2, reason="needs two cores")
@pytest.mark.parametrize("finish", [lambda x: x, lambda x: x.make_one_shot_iterator().get_next()])
def test_the_input_of_a_small_model_still_runs_in_parallel(tmp_path, finish):
    calls, pair = iter(range(10**6)), threading.Barrier(2, timeout=20)

    def meet(x):
        if next(calls) < 2:
            pair.wait()
        return x

    def input_fn(params):
        def parallel(x, y):
            return tf.ensure_shape(tf.py_func(meet, [x], tf.float32), x.shape), y

        return finish(rows(params).map(parallel, num_parallel_calls=2))

    assert is_small(legacy(), input_fn, tmp_path)
    assert ek.train_and_evaluate(legacy(), input_fn, None, options_for(tmp_path)).global_step == 20


def ragged(params):
    lengths = tf.data.Dataset.range(1, 9).map(lambda n: (tf.ones([n, 6]), 0))
    return lengths.padded_batch(8, ([None, 6], []))


def warmed_up(x):
    return x * tf.train.piecewise_constant(tf.train.get_global_step(), [5], [0.1, 1.0])


@pytest.mark.parametrize(
    ("hidden", "input_fn", "expected"),
    [
        (noisy, rows, True),
        (warmed_up, one_shot, True),
        (noisy, functools.partial(rows, size=100_000), False),
        (lambda x: tf.layers.dense(tf.layers.dense(x, 1000), 1000), rows, False),
        (lambda x: tf.reduce_mean(x, 1), ragged, False),
        (looping, rows, False),
        (staged, rows, False),
        (noisy, reinitializable, False),
    ],
)
def test_only_a_step_that_is_known_to_be_small_gets_one_thread(
    tmp_path, hidden, input_fn, expected, control_flow
):
    assert is_small(legacy(hidden), input_fn, tmp_path) == expected


def test_a_branch_with_weights_is_not_known_to_be_small(tmp_path):
    assert not is_small(legacy(branching), rows, tmp_path)


@pytest.mark.parametrize(
    ("name", "batch_size", "expected"),
    [("mlp", 16, True), ("template_cnn", 16, True), ("fashion_cnn", 128, False)],
)
def test_the_small_built_in_models_get_one_thread(tmp_path, name, batch_size, expected):
    input_fn = input_fns.input_fn_builder((IMAGES, LABELS), training=True)
    model_fn = built(getattr(model_fns.networks, name))
    assert is_small(model_fn, input_fn, tmp_path, batch_size) == expected


def test_a_thread_count_that_the_user_sets_stands(tmp_path, monkeypatch):
    def threads(folder):
        found = []
        hook = AtStep([1], lambda context: found.append(context.session._config))  # noqa: SLF001
        run(folder, hooks=[hook], eval_steps=0)
        return found[0].intra_op_parallelism_threads

    assert threads(tmp_path / "ours") == 1
    monkeypatch.setenv("TF_NUM_INTRAOP_THREADS", "2")
    assert threads(tmp_path / "theirs") == 0


@ON_BOTH
def test_evaluations_share_one_graph_and_score_as_stock_estimator_does(tmp_path, device):
    graphs, scores = [], {}

    def network(x, num_outputs, training):
        graphs.append(training)
        return tf.layers.dense(x, num_outputs)

    train_fn = input_fns.input_fn_builder((ROWS, LABELS), training=True)
    eval_fn = input_fns.input_fn_builder((ROWS[:21], LABELS[:21]), training=False)
    options = options_for(tmp_path, eval_every_steps=7, best_metric="loss", **device)
    ek.train_and_evaluate(
        built(network), train_fn, eval_fn, options, after_evaluation=scores.__setitem__
    )
    assert graphs == [True, False, False]  # The last is the export's.
    stock = ek.make_estimator(built(network), options_for(tmp_path))
    for step in (7, 14, 20):
        expected = stock.evaluate(eval_fn, checkpoint_path=f"{tmp_path}/model.ckpt-{step}")
        assert scores[step] | {"global_step": step} == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("eval_fn", [generated, one_shot, queued])
def test_each_evaluation_reads_its_input_from_the_start(tmp_path, eval_fn):
    def model_fn(features, mode, params):
        step = tf.train.get_global_step().assign_add(1)
        return tf.estimator.tpu.TPUEstimatorSpec(
            mode, {"x": features}, tf.reduce_mean(features), train_op=step
        )

    losses, options = [], options_for(tmp_path, eval_every_steps=7, eval_steps=3)
    ek.train_and_evaluate(
        model_fn, rows, eval_fn, options, after_evaluation=lambda _, x: losses.append(x["loss"])
    )
    assert losses == pytest.approx([ROWS[:24].mean()] * 3)


def test_a_metric_kept_in_python_starts_again_in_each_evaluation(tmp_path):
    def model_fn(features, mode):
        seen, step = [], tf.train.get_global_step().assign_add(1)
        update = tf.py_func(seen.extend, [features["inputs"]], [])
        metrics = {"seen": (tf.py_func(lambda: len(seen), [], tf.int64), update)}
        return tf.estimator.EstimatorSpec(mode, features, tf.constant(0.0), step, metrics)

    counts, options = [], options_for(tmp_path, eval_every_steps=7)
    eval_fn = input_fns.input_fn_builder((ROWS[:24], LABELS[:24]), training=False)
    train_fn = input_fns.input_fn_builder((ROWS, LABELS), training=True)
    ek.train_and_evaluate(
        model_fn, train_fn, eval_fn, options, after_evaluation=lambda _, x: counts.append(x["seen"])
    )
    assert counts == [24] * 3


def test_each_evaluation_gets_new_hooks_from_the_model_fn(tmp_path):
    hooks = []

    def model_fn(features, mode, params):
        hooks.append(AtStep([], None))
        step, loss = tf.train.get_global_step().assign_add(1), tf.reduce_sum(features)
        return tf.estimator.EstimatorSpec(
            mode, {"x": features}, loss, train_op=step, evaluation_hooks=hooks[-1:]
        )

    run(tmp_path, model_fn, numbers, eval_every_steps=2)
    assert [hook.seen for hook in hooks if hook.seen] == [[2] * 4, [4] * 4, [6] * 4]


def test_checkpoints_share_one_graph_file_that_outlives_the_first(tmp_path):
    run(tmp_path, save_checkpoints_steps=1, keep_checkpoints=2)
    fifth, sixth = (f"{tmp_path}/model.ckpt-{step}" for step in (5, 6))
    assert os.path.samefile(f"{fifth}.meta", f"{sixth}.meta")
    with tf.Graph().as_default(), tf.Session() as session:
        tf.train.import_meta_graph(f"{fifth}.meta").restore(session, fifth)
        assert session.run(tf.train.get_global_step()) == 5


@pytest.mark.parametrize(
    "unused",
    [
        lambda x: 0 * tf.reduce_sum(tf.layers.dense(x, 1)),
        lambda x: tf.where(True, 0.0, tf.reduce_sum(x)),
        lambda x: tf.reduce_sum(tf.where(True, tf.zeros([4, 6]), x)),
    ],
    ids=["times zero", "a constant choice", "a choice of the feature itself"],
)
def test_a_feature_that_constants_make_needless_costs_no_batch(tmp_path, unused):
    def model_fn(features, labels, mode):
        loss = tf.reduce_mean(labels) + unused(features)
        step = tf.train.get_global_step().assign_add(1)
        return tf.estimator.EstimatorSpec(mode, {"x": features}, loss, step)

    def input_fn():
        rows = tf.data.Dataset.from_tensor_slices((ROWS[:16], np.arange(16, dtype="f")))
        return rows.batch(4, drop_remainder=True).prefetch(1)

    options = ek.Options(model_dir=tmp_path, max_steps=1)
    assert ek.train_and_evaluate(model_fn, input_fn, input_fn, options).metrics["loss"] == 7.5
