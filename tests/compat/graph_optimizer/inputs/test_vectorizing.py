"""A function gives the same bits on a batch as on each of its examples, with no falling back."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from estimator_kit.compat.graph_optimizer.inputs import batch_then_parse, batched_ops, building
from tests.compat.graph_optimizer.inputs import reading

RANDOM = np.random.RandomState(0)
ROWS, BATCH = 19, 8
LINES = [f"{number},{number / 7}, W{number % 5}" for number in range(ROWS)]
IMAGES = [RANDOM.bytes(25) for _ in range(ROWS)]
MATRICES = RANDOM.randn(ROWS, 4, 3).astype(np.float32)


def record(number):
    example = tf.train.Example()
    feature = example.features.feature
    feature["ids"].int64_list.value.extend([number, 2, 3])
    feature["pair"].float_list.value.extend([number, 0.1])
    feature["tags"].bytes_list.value.extend([b"t%d" % number] * (number % 3 * (number < 16)))
    if number % 2:
        feature["odd"].float_list.value.append(number)
    return example.SerializeToString()


def csv():
    known = tf.lookup.KeyValueTensorInitializer(["w1", "w2"], [0, 1], value_dtype=tf.int64)
    table = tf.lookup.StaticVocabularyTable(known, 3)

    def parse(line):
        whole, real, word = tf.decode_csv(line, [[0], [0.0], ["?"]])
        word = tf.strings.lower(tf.strings.strip(word))
        return (
            tf.stack([tf.cast(whole, tf.float32), real]) / 3,
            table.lookup(word),
            tf.strings.to_hash_bucket_fast(tf.strings.join([word, "x", line]), 1000),
            tf.where(tf.logical_and(whole > 3, tf.not_equal(word, "w1")), whole % 4, -whole),
            tf.one_hot(whole // 4, 5, axis=0),
            tf.gather([5, 6, 7], whole % 3),
            tf.constant([1, 2]),
        )

    return LINES, parse


def split():
    def parse(line):
        columns = tf.string_split([line], ",").values
        return tf.string_to_number(columns[:2]), columns[-1], tf.size(columns)

    return LINES, parse


def examples():
    spec = {
        "ids": tf.FixedLenFeature([3], tf.int64),
        "odd": tf.FixedLenFeature([], tf.float32, -1.0),
        "pair": tf.VarLenFeature(tf.float32),
        "tags": tf.VarLenFeature(tf.string),
    }

    def parse(serialized):
        features = tf.parse_single_example(serialized, spec)
        features["ids"] = tf.cast(features["ids"], tf.int32)
        return features, tf.sparse.to_dense(features["pair"])

    return [record(number) for number in range(ROWS)], parse


def images():
    def parse(raw):
        values = tf.decode_raw(raw, tf.uint8)
        image = tf.transpose(tf.reshape(tf.slice(values, [1], [24]), [2, -1, 4]), [1, 2, 0])
        return tf.cast(image, tf.float32) / 255 - [0.5, 0.4], values[0]

    return IMAGES, parse


def shapes():
    def parse(x):
        signs = tf.cast(x > 0, tf.int32)
        return (
            x[1:, ::-1],
            x[..., None, 0],
            x * x[0] + x[1, 2],
            tf.squeeze(tf.expand_dims(x[:1], -1)),
            tf.squeeze(tf.expand_dims(x, 1), [1]),
            tf.concat([x, tf.ones([1, 3])], 0),
            (*tf.unstack(x, axis=1), *tf.split(x, 2), *tf.split(x, [1, 2], -1)),
            tf.pad(x, [[1, 0], [0, 2]], constant_values=7),
            tf.reverse(tf.gather(x, [2, 0], axis=1), [0]),
            (tf.reduce_sum(signs), tf.reduce_max(signs, 0), tf.reduce_any(x > 1, -1)),
            tf.where_v2(x[0] > 0, x, 0.0),
        )

    return MATRICES, parse


@pytest.fixture(autouse=True)
def no_falling_back(monkeypatch):
    """Leaves out a batch that cannot be parsed at once."""
    row_by_row = batch_then_parse._row_by_row  # noqa: SLF001

    def nothing(*arguments):
        dataset = row_by_row(*arguments)
        element = building.element_of(dataset.op)
        return tf.raw_ops.TakeDataset(input_dataset=dataset, count=0, **element)

    monkeypatch.setattr(batch_then_parse, "_row_by_row", nothing)


@pytest.mark.parametrize("case", [csv, split, examples, images, shapes])
def test_parsers_as_people_write_them(case):
    def make():
        values, parse = case()
        return tf.data.Dataset.from_tensor_slices(values).map(parse).batch(BATCH)

    assert "FlatMapDataset" in reading.assert_same(make)


def test_every_rule_is_for_an_op_that_exists():
    assert [each for each in batched_ops.RULES if not hasattr(tf.raw_ops, each)] == []
