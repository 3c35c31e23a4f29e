"""`numpy_input_fn` and `pandas_input_fn` give what they do from the stock queue."""

import numpy as np
import pandas as pd
import pytest
import tensorflow.compat.v1 as tf

from estimator_kit.compat.speed import fast_estimators
from tests.compat.graph_optimizer import twins

NUMBERS = np.arange(150)
WORDS = np.array([f"w{number}" for number in NUMBERS])
PAIRS = np.stack([NUMBERS, -NUMBERS], 1).astype(np.float32)


def from_numpy(*arguments, **options):
    return tf.estimator.inputs.numpy_input_fn(*arguments, **options)


def from_pandas():
    table = pd.DataFrame({"pair": PAIRS[:, 1], "word": WORDS.astype(object)}, NUMBERS[::-1])
    table["word"] = table["word"].astype(object)
    labels = pd.Series(NUMBERS, table.index)
    return tf.estimator.inputs.pandas_input_fn(table, labels, 7, 2, shuffle=False)


def read(input_fn, optimized, most=1000):
    """Returns the batches, and whether the queue held them whole."""
    batches = []
    with tf.Graph().as_default():
        batch, coordinator = input_fn(), tf.train.Coordinator()
        with twins.open_session(batch, optimized) as session:
            tf.train.start_queue_runners(session, coordinator)
            try:
                while len(batches) < most:
                    batches.append(session.run(batch))
            except tf.errors.OutOfRangeError:
                pass
            finally:
                coordinator.request_stop()
                coordinator.join()
            return batches, optimized and bool(session.runtime.copy.ops("QueueDequeueV2"))


IN_ORDER = {
    "several enqueues": lambda: from_numpy({"pair": PAIRS, "word": WORDS}, NUMBERS, 4, 3, False),
    "endless": lambda: from_numpy(PAIRS, pd.Series(NUMBERS), 7, None, False),
    "one partial batch": lambda: from_numpy(PAIRS, None, 400, 2, False),
    "pandas": from_pandas,
}


@pytest.mark.parametrize("case", IN_ORDER)
def test_unshuffled_batches_are_the_same(case):
    expected, _ = read(IN_ORDER[case](), False, most=120)
    actual, is_rewritten = read(IN_ORDER[case](), True, most=120)
    assert is_rewritten
    twins.assert_close(actual, expected, tolerance=0)


def test_a_series_with_labels_of_its_own_keeps_the_stock_queue():
    labels = pd.Series(NUMBERS, NUMBERS[::-1])
    batches, _ = read(from_numpy(PAIRS, labels, 150, 1, False), True)
    assert batches[0][1].tolist() == NUMBERS[::-1].tolist()


@pytest.mark.parametrize("threads", [1, 3])
def test_a_shuffle_gives_each_row_once_for_each_epoch_and_thread(threads):
    input_fn = from_numpy(PAIRS, NUMBERS, 16, 2, True, queue_capacity=64, num_threads=threads)
    batches, is_rewritten = read(input_fn, True)
    pairs, labels = (np.concatenate(each) for each in zip(*batches, strict=True))
    assert is_rewritten
    assert [len(each) for _, each in batches[:-1]] == [16] * (300 * threads // 16)
    assert np.bincount(labels).tolist() == [2 * threads] * 150
    assert (pairs == PAIRS[labels]).all()
    assert np.mean(np.diff(labels) == 1) < 0.2


def test_a_shuffle_mixes_as_many_rows_as_the_queue_has_room_for():
    input_fn = from_numpy(np.arange(10_000), None, 50, 1, True, queue_capacity=200)
    (first,), _ = read(input_fn, True, most=1)
    rows = np.sort(first)
    largest_gap = np.diff(rows, append=rows[0] + 10_000).max()  # The start is anywhere.
    assert 100 < 10_000 - largest_gap < 200


def test_an_estimator_takes_small_steps_on_one_thread(tmp_path):
    class Watcher(tf.train.SessionRunHook):
        def after_create_session(self, session, coord):
            self.threads = session._config.intra_op_parallelism_threads  # noqa: SLF001

    def model_fn(features, labels, mode):
        total = tf.get_variable("total", initializer=0.0)
        with tf.control_dependencies([total.assign_add(tf.reduce_sum(features[:, 0]))]):
            step = tf.train.get_global_step().assign_add(1)
        return tf.estimator.EstimatorSpec(mode, loss=tf.reduce_sum(features), train_op=step)

    estimator, watcher = tf.estimator.Estimator(model_fn, str(tmp_path)), Watcher()
    fast_estimators.choose(estimator, True)
    estimator.train(from_numpy(PAIRS, NUMBERS, 16, 2, True), [watcher])
    assert estimator.get_variable_value("total") == 2 * NUMBERS.sum()
    assert watcher.threads == 1
