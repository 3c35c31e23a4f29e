import gc
import weakref

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from estimator_kit.compat.graph_optimizer import runtime
from estimator_kit.compat.speed import fast_estimators


@pytest.fixture
def runtimes(monkeypatch):
    """Weak references to the runtimes that are made."""
    made, construct = [], runtime.Runtime.__init__

    def note(self, *args):
        made.append(weakref.ref(self))
        construct(self, *args)

    monkeypatch.setattr(runtime.Runtime, "__init__", note)
    return made


def model_fn(features, mode, params):
    table = tf.lookup.StaticHashTable(
        tf.lookup.TextFileInitializer(params["words"], tf.string, -2, tf.int64, -1), 7
    )
    ids = tf.cast(table.lookup(tf.as_string(features["x"])), tf.float32)
    output = tf.get_variable("scale", initializer=2.0, use_resource=False) * ids + params["noise"]()
    if mode == "infer":
        return tf.estimator.EstimatorSpec(mode, output)
    loss = tf.reduce_mean(output**2)
    step = tf.train.AdamOptimizer(0.1).minimize(loss, tf.train.get_global_step())
    metrics = {"mean": tf.metrics.mean(output)}
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=step, eval_metric_ops=metrics)


def from_dataset(numbers):
    return lambda: tf.data.Dataset.from_tensor_slices(numbers).batch(2).map(lambda x: {"x": x})


def from_queue(numbers):
    return tf.estimator.inputs.numpy_input_fn({"x": np.array(numbers)}, None, 2, shuffle=False)


def estimator_in(folder, is_fast, noise=lambda: 0.0):
    folder.mkdir()
    (folder / "words").write_text("1\n2\n3\n")
    params = {"words": str(folder / "words"), "noise": noise}
    estimator = tf.estimator.Estimator(model_fn, folder, params=params)
    fast_estimators.choose(estimator, is_fast)
    return estimator


def three_rounds(folder, is_fast, make_input, **options):
    """Each round has other numbers, and another vocabulary in the same file."""
    estimator, results = estimator_in(folder, is_fast, **options), []
    for numbers in ([1, 2, 3], [3, 9, 1, 1, 2], [2]):
        (folder / "words").write_text("".join(f"{each}\n" for each in dict.fromkeys(numbers)))
        input_fn = make_input(numbers)
        results += estimator.train(input_fn).evaluate(input_fn).values()
        results += [next(estimator.predict(input_fn)), *estimator.predict(input_fn)]
    return results


@pytest.mark.parametrize("make_input", [from_dataset, from_queue])
def test_a_loop_of_calls_starts_each_session_once(tmp_path, runtimes, make_input):
    expected = three_rounds(tmp_path / "stock", False, make_input)
    assert three_rounds(tmp_path / "fast", True, make_input) == pytest.approx(expected, rel=1e-6)
    assert len(runtimes) == 3


@pytest.mark.parametrize(
    "difference",
    [
        {"noise": lambda: tf.random.normal([], seed=1)},
        {"make_input": lambda numbers: lambda: from_dataset(numbers)().shuffle(3, seed=1)},
        {"make_input": lambda numbers: lambda: from_dataset(numbers)().cache()},
        {
            "make_input": lambda numbers: (
                lambda: from_dataset(numbers)().map(lambda x: {"x": x["x"] + len(numbers)})
            )
        },
    ],
    ids=["seeded draws", "a seeded shuffle", "a cache", "another function"],
)
def test_a_session_that_would_differ_from_a_new_one_is_not_kept(tmp_path, runtimes, difference):
    options = {"make_input": from_dataset} | difference
    expected = three_rounds(tmp_path / "stock", False, **options)
    assert three_rounds(tmp_path / "fast", True, **options) == pytest.approx(expected, rel=1e-6)
    assert len(runtimes) >= 9


def test_two_predictions_at_once_have_a_session_each(tmp_path):
    estimator = estimator_in(tmp_path / "model", True).train(from_dataset([1]))
    list(estimator.predict(from_dataset([1])))
    for outer in estimator.predict(from_dataset([2] * 3)):
        assert list(estimator.predict(from_dataset([3]))) == [pytest.approx(2 * outer)] != [0]


def test_the_session_goes_with_its_estimator(tmp_path, runtimes):
    estimator = estimator_in(tmp_path / "model", True).train(from_dataset([1]))
    gc.collect()
    assert runtimes[0]() is not None
    del estimator
    gc.collect()
    gc.collect()
    assert runtimes[0]() is None


def test_a_model_that_starts_from_another_checkpoint(tmp_path, runtimes):
    first = estimator_in(tmp_path / "first", False).train(from_dataset([2]))

    def noise():
        tf.train.init_from_checkpoint(first.model_dir, {"scale": "scale"})
        return 0.0

    expected = three_rounds(tmp_path / "stock", False, from_dataset, noise=noise)
    found = three_rounds(tmp_path / "fast", True, from_dataset, noise=noise)
    assert found == pytest.approx(expected, rel=1e-6)
    assert len(runtimes) == 3


def test_each_call_sees_the_files_that_there_are(tmp_path):
    def input_fn():
        files = tf.data.Dataset.list_files(str(tmp_path / "*.txt"), shuffle=False)
        numbers = files.flat_map(tf.data.TextLineDataset).batch(2)
        return numbers.map(lambda x: {"x": tf.strings.to_number(x, tf.int32)})

    estimator = estimator_in(tmp_path / "model", True).train(from_dataset([1]))
    for count in (1, 2, 3):
        (tmp_path / f"{count}.txt").write_text("1\n")
        assert len(list(estimator.predict(input_fn))) == count


def test_an_iterator_that_starts_with_the_tables_gets_each_calls_arrays(tmp_path):
    def started_with_the_tables(numbers):
        def input_fn():
            iterator = tf.data.make_initializable_iterator(from_dataset(numbers)())
            tf.add_to_collection(tf.GraphKeys.TABLE_INITIALIZERS, iterator.initializer)
            return iterator.get_next()

        return input_fn

    estimator = estimator_in(tmp_path / "model", True).train(from_dataset([1]))
    expected = list(estimator.predict(from_dataset([1, 2, 3])))
    assert [next(estimator.predict(started_with_the_tables([x]))) for x in (1, 2, 3)] == expected
