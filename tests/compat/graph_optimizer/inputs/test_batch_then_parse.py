"""A pipeline whose maps have moved behind its batch gives what the plain one gives."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from tests.compat.graph_optimizer import twins
from tests.compat.graph_optimizer.inputs import reading

BATCH = 8
LINES = [f"{number},w{number % 5}" for number in range(29)]
MOVED = "FlatMapDataset"
fused = tf.data.experimental


def lines(values=LINES):
    return tf.data.Dataset.from_tensor_slices(values)


def parse(line):
    number, word = tf.decode_csv(line, [[0], [""]])
    return {"word": word}, number


def double(features, number):
    return features, 2 * number


def jitter(features, number):
    return features, number + tf.random.uniform([], 0, 100, tf.int32)


ORDERS = {
    "shuffle, map, repeat": lambda x: x.shuffle(9).map(parse, 3).repeat(2).batch(BATCH).repeat(2),
    "map, shuffle, repeat": lambda x: (
        x.map(parse).shuffle(9).repeat(2).batch(BATCH, True).repeat(2)
    ),
    "repeat after batch": lambda x: x.map(parse).shuffle(9).batch(BATCH).repeat(3).prefetch(1),
    "several maps": lambda x: (
        x.map(parse).skip(2).shuffle(9).map(double).repeat().prefetch(2).take(70).batch(BATCH)
    ),
    "a map that tf.data removes": lambda x: (
        x.map(parse).shuffle(9).map(lambda *both: both).repeat(2).batch(BATCH).repeat(2)
    ),
    "fused": lambda x: x.apply(fused.shuffle_and_repeat(9, 3)).apply(
        fused.map_and_batch(parse, BATCH)
    ),
    "after a random map": lambda x: x.map(parse).map(jitter).map(double).batch(BATCH),
    "zipped": lambda x: tf.data.Dataset.zip((x.map(parse).batch(BATCH), x.batch(BATCH))),
}


@pytest.mark.parametrize("one_shot", [False, True])
@pytest.mark.parametrize("order", ORDERS)
def test_the_examples_keep_their_order(order, one_shot):
    assert MOVED in reading.assert_same(lambda: ORDERS[order](lines()), one_shot)


def with_a_bad_line():
    return lines([*LINES[:11], "eleven,w1", *LINES[12:]])


def with_a_variable():
    offset = tf.get_variable("offset", initializer=3, use_resource=True)
    return tf.data.Dataset.range(20).map(lambda x: tf.cast(x, tf.int32) + offset).batch(BATCH)


def cut_to_one_length():
    return tf.data.Dataset.range(2, 20).map(tf.range).map(lambda x: x[:2]).batch(BATCH)


LEFT_ALONE = {
    "ignore_errors": lambda: with_a_bad_line().map(parse).ignore_errors().batch(BATCH),
    "ignore_errors last": lambda: with_a_bad_line().map(parse).batch(BATCH).ignore_errors(),
    "filter": lambda: lines().map(parse).filter(lambda _, x: x > 3).batch(BATCH),
    "cache": lambda: lines().map(parse).cache().repeat(2).batch(BATCH),
    "random": lambda: lines().map(parse).map(jitter).batch(BATCH),
    "variable": with_a_variable,
    "Python": lambda: lines().map(lambda x: tf.py_func(len, [x], tf.int64, False)).batch(BATCH),
    "rounding": lambda: lines(np.arange(1.0, 20)).map(tf.log).batch(BATCH),
    "small batch": lambda: lines().map(parse).batch(2),
    "uneven examples": cut_to_one_length,
}


@pytest.mark.parametrize("case", LEFT_ALONE)
def test_what_would_change_is_left_alone(case):
    assert MOVED not in reading.assert_same(LEFT_ALONE[case])


def test_a_bad_record_raises_its_own_error_after_the_good_batches():
    with tf.Graph().as_default():
        batch = reading.batches_of(with_a_bad_line().map(parse).batch(BATCH))
        for optimized in (False, True):
            with twins.open_session(batch, optimized) as session:
                assert session.run(batch)[1].tolist() == list(range(BATCH))
                message = "Field 0 in record 0 is not a valid int32: eleven"
                with pytest.raises(tf.errors.InvalidArgumentError, match=message):
                    session.run(batch)


def test_a_missing_file_is_still_an_error(tmp_path):
    with tf.Graph().as_default():
        rows = tf.data.TextLineDataset(str(tmp_path / "missing"))
        with pytest.raises(tf.errors.NotFoundError):
            twins.run(reading.batches_of(rows.map(parse).batch(BATCH)), optimized=True)


def test_a_batch_with_uneven_columns_is_parsed_row_by_row():
    def make():
        rows = lines([*LINES[:11], "1,2,3", "4", *LINES[13:]])
        return rows.map(lambda x: tf.string_split([x], ",").values[-1]).batch(BATCH)

    assert MOVED in reading.assert_same(make)


def test_a_saved_iterator_goes_on_in_a_plain_session(tmp_path):
    with tf.Graph().as_default():
        iterator = tf.data.make_initializable_iterator(lines().map(parse).batch(BATCH))
        tf.add_to_collection("iterators", iterator.initializer)
        _, numbers = iterator.get_next()
        saver = tf.train.Saver([tf.data.experimental.make_saveable_from_iterator(iterator)])
        with twins.open_session(numbers, True) as session:
            session.run(numbers)
            path = saver.save(session, str(tmp_path / "input"), write_meta_graph=False)
        with twins.open_session(numbers, False) as session:
            saver.restore(session, path)
            assert session.run(numbers)[0] == BATCH


def test_the_initializer_can_be_fed():
    with tf.Graph().as_default():
        given, size = tf.placeholder(tf.string, [None]), tf.placeholder(tf.int64, [])
        iterator = tf.data.make_initializable_iterator(lines(given).map(parse).batch(size))
        _, numbers = iterator.get_next()
        with twins.open_session(numbers, True) as session:
            session.run(iterator.initializer, {given: LINES[3:], size: 2})
            assert session.run(numbers).tolist() == [3, 4]
