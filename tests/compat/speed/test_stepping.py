"""Cached runs, and which steps count as small."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from estimator_kit.compat.speed import machine, stepping


def test_a_cached_run_fails_and_follows_changes_as_a_plain_one(graph):
    one, two, unfed = tf.constant(1), tf.constant([2]), tf.placeholder(tf.int32)
    with tf.Session() as session:
        stepping.cache_runs(session)
        fetches = {"a": one}
        assert session.run(fetches) == {"a": 1}
        fetches["a"] = tf.sparse.from_dense(two)
        assert session.run(fetches)["a"].values == [2]
        assert (session.run([]), session.run(one + 2), session.run(unfed, {unfed: 5})) == ([], 3, 5)
        with pytest.raises(tf.errors.InvalidArgumentError, match="feed a value"):
            session.run(unfed)
        with pytest.raises(ValueError, match="cannot be interpreted"):
            session.run("absent:0")
    with pytest.raises(RuntimeError, match="closed"):
        session.run(one)


@pytest.mark.parametrize(("width", "is_small"), [(4, True), (4000, False)])
def test_the_work_behind_an_assignment_counts(graph, width, is_small):
    rows = tf.data.Dataset.from_tensor_slices(np.zeros((40, 3), "f")).batch(8)
    with tf.control_dependencies([tf.random.uniform([width, width])]):
        step = tf.train.get_or_create_global_step().assign_add(1)
    assert stepping.is_small([step], [rows], tf.ConfigProto()) == is_small


def test_freed_memory_is_kept_again_after_a_step_that_has_started_a_generator(monkeypatch):
    events = []

    def numbers():
        events.append("generator")
        yield 1

    monkeypatch.setattr(machine, "keep_freed_memory", lambda: events.append("kept"))
    with tf.Graph().as_default(), tf.Session() as session:
        rows = tf.data.Dataset.from_generator(numbers, tf.int32)
        number = tf.data.make_one_shot_iterator(rows).get_next()
        assert stepping.prepared_step(session, [number], [], is_small=False)() == [1]
    assert events == ["generator", "kept"]
