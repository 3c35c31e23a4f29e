"""Seeded properties of every kind of source, over sizes, batches, cores and hosts."""

import collections
import itertools
import math

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import input_fns
from input_fns import MASK_KEY, order, pipeline
from tests.input_fns.support import drawn, encoded, example, write, write_records
from tests.support import Modes, stock_estimator, tpu

Input = tpu.InputPipelineConfig
KINDS = ["arrays", "records", "cached", "factory", "table", "images"]


def numbered(kind, count, folder, files=1, cuts=None):
    """Returns a source whose labels run from 0 to `count - 1`."""
    numbers = np.arange(count)
    if kind == "arrays":
        return input_fns.open_source((numbers, numbers))
    if kind == "factory":
        rows = lambda: tf.data.Dataset.range(count).filter(lambda i: True).map(lambda i: (i, i))  # noqa: E731
        return input_fns.open_source(rows)
    if kind == "table":
        text = "x,label\n" + "".join(f"{i},{i}\n" for i in numbers)
        path = write(folder / "data.csv", text)
        return input_fns.open_source(path, like=input_fns.open_source(path))
    if kind == "images":
        for i in numbers:
            write(folder / f"data/{i}/a.png", encoded(np.zeros((2, 2), np.uint8)))
        return input_fns.open_source(folder / "data")
    for i, part in enumerate(np.array_split(numbers, files if cuts is None else cuts)):
        write_records(
            folder / f"part{i:03}", [example(x=x, label=x) for x in part], "GZIP" * (i % 2)
        )
    return input_fns.open_source(f"{folder}/part*", cache=kind == "cached")


def echoing_model_fn(seen):
    def model_fn(features, labels, mode, params):
        weight = tf.get_variable("weight", [])
        if mode == Modes.PREDICT:
            return tpu.TPUEstimatorSpec(
                mode, {"x": features["inputs"], "w": [weight] * features[MASK_KEY]}
            )

        def record(numbers, mask):
            return [tf.py_func(lambda n, m: seen.extend(n[m > 0].tolist()), [numbers, mask], [])]

        return tpu.TPUEstimatorSpec(
            mode, loss=weight + 0, host_call=(record, [labels, features[MASK_KEY]])
        )

    return model_fn


@pytest.mark.parametrize("seed", range(18))
def test_a_tpuestimator_evaluates_each_example_once(tmp_path, seed):
    random = np.random.default_rng(seed)
    hosts = int(random.integers(1, 4))
    cores = hosts * int(random.integers(1, 4))
    batch_size = cores * int(random.integers(1, 4))
    count = int(random.integers(1, batch_size + 1 if seed < len(KINDS) else 40))
    source = numbered(KINDS[seed % len(KINDS)], count, tmp_path, int(random.integers(1, 5)))
    input_fn, seen = input_fns.input_fn_builder(source, training=False), []
    estimator = stock_estimator(
        echoing_model_fn(seen),
        tmp_path / "model",
        f"virtual://{cores}/hosts={hosts}",
        batch_size,
        per_host_input_for_training=Input.PER_HOST_V2 if hosts > 1 else Input.PER_HOST_V1,
    )
    estimator.evaluate(input_fn, steps=math.ceil(input_fn.num_examples / batch_size))
    assert sorted(seen) == list(range(count))


@pytest.mark.parametrize("seed", range(8))
def test_a_tpuestimator_predicts_each_example_once_and_in_order(tmp_path, seed):
    random = np.random.default_rng(seed)
    device = ["cpu", "virtual://1", "virtual://4", "virtual://4/hosts=2"][seed // 2]
    count = int(random.integers(1, 30 if seed % 2 else 4))
    source = numbered(KINDS[seed % 4], count, tmp_path, files=3)
    mode = Input.BROADCAST if "hosts" in device else Input.PER_HOST_V1
    estimator = stock_estimator(
        echoing_model_fn([]), tmp_path / "model", device, 8, per_host_input_for_training=mode
    )
    rows = estimator.predict(input_fns.input_fn_builder(source, training=False))
    assert [row["x"] for row in rows] == list(range(count))


def labels_for_host(source, plan, batches):
    items = pipeline.shuffled_batches(source, plan)
    dataset = pipeline.model_input(source, items, plan.share.batch_size, None, None)
    return [int(x) for _, labels in dataset.take(batches) for x in labels]


@pytest.mark.parametrize("seed", range(12))
def test_hosts_train_on_disjoint_parts_of_each_epoch(tmp_path, seed):
    random = np.random.default_rng(seed)
    hosts, each = int(random.integers(2, 5)), int(random.integers(3, 12))
    files = [1, hosts, hosts - 1, 2 * hosts + 1][seed // 3]
    source = numbered(["arrays", "records", "factory"][seed % 3], hosts * each, tmp_path, files)
    shares = [order.Share(1, host, hosts) for host in range(hosts)]
    parts = [labels_for_host(source, order.Plan(share, seed, 0), each) for share in shares]
    assert sorted(itertools.chain(*parts)) == list(range(hosts * each))


def test_hosts_with_enough_equal_files_leave_the_others_unopened(tmp_path):
    source = numbered("records", 40, tmp_path, files=4)
    for other in ("part001", "part003"):
        (tmp_path / other).unlink()
    found = labels_for_host(source, order.Plan(order.Share(1, 0, 2), 0, 0), 20)
    assert sorted(found) == [*range(10), *range(20, 30)]


@pytest.mark.parametrize("seed", range(8))
def test_order_follows_seed_and_epoch_and_can_start_at_any_step(tmp_path, seed):
    random = np.random.default_rng(seed)
    count, batch_size = int(random.integers(30, 60)), int(random.integers(1, 8))
    cuts = sorted(random.integers(0, count, random.choice([0, 3, 40])))
    source = numbered(KINDS[[0, 1, 1, 3][seed % 4]], count, tmp_path, cuts=cuts)
    options = {"batch_size": batch_size, "seed": seed, "shuffle_buffer": 9}
    steps = 3 * count // batch_size
    whole = drawn(source, steps, **options)
    first, second = whole[:count], whole[count : 2 * count]
    assert sorted(first) == sorted(second) == list(range(count))
    assert first not in (
        second,
        sorted(first),
        drawn(source, steps, **options | {"seed": 99})[:count],
    )
    for start in random.integers(1, steps, 2):
        assert (
            drawn(source, steps - start, start_step=start, **options) == whole[start * batch_size :]
        )


def test_a_stream_of_unknown_length_does_not_replay_its_opening(tmp_path, too_large_to_check):
    source = numbered("records", 2000, tmp_path, files=40)
    opening = drawn(source, 10, batch_size=10, seed=0, shuffle_buffer=20)
    later = drawn(source, 10, batch_size=10, seed=0, shuffle_buffer=20, start_step=120)
    assert source.known_examples is None
    assert max(collections.Counter(opening + later).values()) == 1


@pytest.mark.parametrize("seed", range(6))
def test_making_batches_in_chunks_keeps_the_order_of_single_examples(tmp_path, seed):
    random = np.random.default_rng(seed)
    count, size, start = (int(random.integers(1, most)) for most in (900, 5, 2000))
    source = numbered("arrays", count, tmp_path, files=1)
    input_fn = input_fns.input_fn_builder(source, training=True, seed=seed, start_step=start)
    chunked = [int(x) for _, labels in input_fn({"batch_size": size}).take(700) for x in labels]
    assert chunked == labels_for_host(source, order.Plan(order.Share(size), seed, start), 700)
