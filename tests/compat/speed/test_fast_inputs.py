"""Inputs that block, have state or call back give the same with the quick steps as without.

Every wait has a limit, so that a deadlock fails its test rather than hanging it.
"""

import concurrent.futures
import queue
import signal
import threading
import time

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import estimator_kit as ek
from estimator_kit.compat.speed import fast_estimators, sessions
from tests import support

PATIENCE = 30
STEPS = 6
WAYS = ["ESTIMATOR_KIT_FAST=0", "script", "train command"]


def fast_estimator(model_fn, folder):
    config = tf.estimator.RunConfig(str(folder), checkpoint_save_graph_def=False)
    estimator = tf.estimator.Estimator(model_fn, config=config)
    fast_estimators.choose(estimator, True)
    return estimator


@pytest.fixture(params=WAYS)
def train(request, tmp_path, monkeypatch):
    """Returns a function that trains in one of the ways, and returns the weight."""
    if request.param == "ESTIMATOR_KIT_FAST=0":
        monkeypatch.setenv("ESTIMATOR_KIT_FAST", "0")

    def train(input_fn, hooks=(), model_fn=summing):
        if request.param == "train command":
            options = ek.Options(model_dir=tmp_path, mode="train", max_steps=STEPS)
            ek.train_and_evaluate(model_fn, input_fn, None, options, hooks=hooks)
        else:
            fast_estimator(model_fn, tmp_path).train(input_fn, hooks, max_steps=STEPS)
        return support.checkpoint(tmp_path)["total"]

    return train


def summing(features, mode):
    """Adds its input up in the weight `total`."""
    return summing_spec(features, mode, raises_the_step_last=True)


def summing_spec(features, mode, raises_the_step_last):
    total = tf.get_variable("total", initializer=0.0)
    added = total.assign_add(tf.reduce_sum(features), read_value=False)
    with tf.control_dependencies([added] if raises_the_step_last else []):
        raised = tf.train.get_global_step().assign_add(1, read_value=False)
    loss = tf.reduce_sum(features)
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=tf.group(added, raised))


def generated(function, count=STEPS):
    """Returns a dataset of `function(0)`, `function(1)` and so on, each a batch of one."""
    return tf.data.Dataset.from_generator(
        lambda: ([function(number)] for number in range(count)), tf.float32, [1]
    )


class SessionKeeper(tf.train.SessionRunHook):
    def after_create_session(self, session, coord):
        self.session = session


class Filler(tf.train.SessionRunHook):
    """Runs the op of the collection `fill` in the same call as each step."""

    def before_run(self, run_context):
        return tf.train.SessionRunArgs(run_context.session.graph.get_collection("fill"))


@pytest.mark.parametrize("width", [1, 2000], ids=["small step", "large step"])
def test_idle_predictors_do_not_stop_the_next(tmp_path, width):
    def model_fn(features, mode):
        zeros = tf.zeros([width, width]) * features[0]
        return tf.estimator.EstimatorSpec(mode, features + tf.reduce_sum(zeros))

    def serve(requests, answers, is_waiting):
        def take():
            is_waiting.release()
            return requests.get()

        def input_fn():
            rows = tf.data.Dataset.from_generator(lambda: iter(take, None), tf.float32, [1])
            return rows.prefetch(10)

        for answer in fast_estimator(model_fn, tmp_path).predict(input_fn):
            answers.put(answer)

    # The pool that all sessions share has a thread for each core.
    count, inboxes = sessions.CORES + 1, []
    with concurrent.futures.ThreadPoolExecutor(count) as servers:
        try:
            for number in range(count):
                requests, answers, is_waiting = queue.Queue(), queue.Queue(), threading.Semaphore(0)
                inboxes.append(requests)
                servers.submit(serve, requests, answers, is_waiting)
                requests.put([number])
                assert answers.get(timeout=PATIENCE) == number
                assert is_waiting.acquire(timeout=PATIENCE)
                assert is_waiting.acquire(timeout=PATIENCE)
        finally:
            for requests in inboxes:
                requests.put(None)


def test_a_hook_fills_the_python_queue_that_the_step_waits_for(train):
    waiting, is_asked = queue.Queue(), threading.Event()

    def take(_):
        is_asked.set()
        return waiting.get(timeout=PATIENCE)

    def put():
        assert is_asked.wait(PATIENCE)
        waiting.put(2.0)

    def input_fn():
        tf.add_to_collection("fill", tf.py_func(put, [], []))
        return generated(take).prefetch(1)

    assert train(input_fn, [Filler()]) == 2 * STEPS


@pytest.mark.parametrize("through_a_dataset", [True, False])
def test_a_hook_fills_the_graphs_queue_that_the_step_waits_for(train, through_a_dataset):
    keeper, closers = SessionKeeper(), []

    def input_fn():
        waiting = tf.FIFOQueue(100, tf.float32, [[1]])
        closers.append(waiting.close(cancel_pending_enqueues=True))
        tf.add_to_collection("fill", waiting.enqueue(2 + 0 * tf.random.uniform([1])))
        if through_a_dataset:
            return tf.data.Dataset.range(STEPS).map(lambda _: waiting.dequeue())
        return waiting.dequeue()

    limit = threading.Timer(PATIENCE, lambda: keeper.session.run(closers))
    limit.start()
    try:
        assert train(input_fn, [keeper, Filler()]) == 2 * STEPS
    finally:
        limit.cancel()


def test_an_input_runs_the_session_that_reads_it(train):
    keeper, doubling = SessionKeeper(), []

    def double(number):
        given, doubled = doubling
        return keeper.session.run(doubled, {given: number}) + keeper.session.run("one:0")

    def input_fn():
        tf.constant(1.0, name="one")
        given = tf.placeholder(tf.float32, [])
        doubling.extend([given, 2 * given])
        return generated(double).prefetch(1)

    assert train(input_fn, [keeper]) == 1 + 3 + 5 + 7 + 9 + 11


def test_an_input_runs_another_estimator(train, tmp_path):
    def teacher_fn(features, mode):
        return tf.estimator.EstimatorSpec(mode, 10 * features)

    def answers():
        teacher = fast_estimator(teacher_fn, tmp_path / "teacher")
        return list(teacher.predict(lambda: generated(float).prefetch(1)))

    def input_fn():
        return tf.data.Dataset.from_generator(answers, tf.float32, []).batch(1).prefetch(1)

    assert train(input_fn) == 150


def test_an_input_waits_for_a_write_of_the_step_that_reads_it(train):
    keeper = SessionKeeper()

    def once_the_step_is_raised(number):
        step = tf.train.get_global_step(keeper.session.graph)
        deadline = time.monotonic() + PATIENCE
        while keeper.session.run(step) <= number:
            assert time.monotonic() < deadline
            time.sleep(0.001)
        return number

    def model_fn(features, mode):
        return summing_spec(features, mode, raises_the_step_last=False)

    assert train(lambda: generated(once_the_step_is_raised).prefetch(1), [keeper], model_fn) == 15


def test_an_input_that_reads_the_global_step_sees_each_one(train):
    def input_fn():
        step, options = tf.train.get_global_step(), tf.data.Options()
        options.autotune.enabled = False  # Or tf.data reads ahead, by a number that varies.
        steps = tf.data.Dataset.range(STEPS).map(lambda _: tf.cast([step], tf.float32))
        return steps.with_options(options)

    assert train(input_fn) == 15


class ThreadCounter(tf.train.SessionRunHook):
    def after_create_session(self, session, coord):
        self.threads = session._config.intra_op_parallelism_threads  # noqa: SLF001


def ones():
    return tf.data.Dataset.from_tensors(1.0).repeat().batch(1)


@pytest.mark.parametrize("reader", ["input", "model"])
def test_a_read_that_races_with_the_global_step_keeps_tensorflows_threads(train, reader):
    def times_the_step(step, x):
        return x * tf.cast(step, tf.float32)

    def input_fn():
        step = tf.train.get_global_step()
        return ones().map(lambda x: times_the_step(step, x)) if reader == "input" else ones()

    def model_fn(features, mode):
        if reader == "model":
            features = times_the_step(tf.train.get_global_step(), features)
        return summing_spec(features, mode, raises_the_step_last=reader == "input")

    train(input_fn, [counter := ThreadCounter()], model_fn)
    assert counter.threads == 0


@pytest.mark.parametrize("place", ["hook", "input"])
def test_python_in_the_graph_keeps_off_the_thread_that_takes_ctrl_c(train, place):
    threads = []

    def note(_=None):
        threads.append(threading.current_thread())
        return 1.0

    def input_fn():
        tf.add_to_collection("fill", tf.py_func(note, [], tf.float64))
        options = tf.data.Options()
        options.autotune.enabled = False  # Or tf.data adds a thread that reads ahead.
        return generated(note).with_options(options) if place == "input" else ones()

    assert train(input_fn, [Filler()] if place == "hook" else []) == STEPS
    assert len(threads) == STEPS
    assert threading.main_thread() not in threads


def test_ctrl_c_in_a_summarys_py_func_stays_a_keyboard_interrupt(tmp_path):
    def interrupt(loss):
        signal.raise_signal(signal.SIGINT)
        return loss

    def model_fn(features, mode):
        tf.summary.scalar("report", tf.py_func(interrupt, [features[0]], tf.float32))
        return summing(features, mode)

    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            fast_estimator(model_fn, tmp_path).train(ones, steps=1)
    finally:
        signal.signal(signal.SIGINT, earlier)


def test_a_hooks_timeout_interrupts_a_small_step(train):
    class Limit(tf.train.SessionRunHook):
        def before_run(self, run_context):
            return tf.train.SessionRunArgs([], options=tf.RunOptions(timeout_in_ms=50))

    def stalled(_):
        time.sleep(0.3)
        return 1.0

    with pytest.raises(tf.errors.DeadlineExceededError):
        train(lambda: generated(stalled).prefetch(1), [Limit()])


def test_a_small_step_takes_its_batch_without_a_helper_thread(tmp_path):
    """An error names the op that ran."""

    def input_fn():
        return ones().map(lambda x: tf.debugging.check_numerics(x * np.inf, "endless"))

    with pytest.raises(tf.errors.InvalidArgumentError, match="IteratorGetNextSync"):
        fast_estimator(summing, tmp_path).train(input_fn, steps=1)
