import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from estimator_kit.compat.speed import direct_reads, iterators, stepping
from tests.compat.graph_optimizer import twins
from tests.compat.graph_optimizer.inputs import reading
from tests.compat.graph_optimizer.test_shapes import SEVERAL, SINGLE, TABLE

fc = tf.feature_column
COLUMNS = [x for name, x in (SINGLE | SEVERAL).items() if name not in ("spare buckets", "weights")]


def rows(**changes):
    table = TABLE | {"age": np.float32(TABLE["age"])} | changes
    return tf.data.Dataset.from_tensor_slices(table).shuffle(10).repeat(2).batch(3)


def features_of(dataset, one_shot=False):
    with iterators.on_their_own_threads(tf.ConfigProto()):
        return reading.batches_of(dataset, one_shot)


def trained(features, columns=COLUMNS):
    logits = fc.linear_model(features, columns)
    return logits, tf.train.FtrlOptimizer(0.5).minimize(tf.reduce_sum(tf.cos(logits + 1)))


def is_ahead(types):
    return not (types["SparseCross"] or types["StringToHashBucketFast"])


@pytest.mark.parametrize("one_shot", [False, True])
def test_the_same_batches_come_in_the_same_order_until_the_end(one_shot):
    def build():
        features = features_of(rows(), one_shot)
        return features, trained(features)

    types = twins.assert_same(build, steps=9)
    assert is_ahead(types)
    assert not types["LookupTableFindV2"]


def test_a_step_on_one_thread_takes_each_batch_once():
    with tf.Graph().as_default() as graph:
        tf.set_random_seed(1)
        features = features_of(rows())
        work = features["age"], trained(features)
        direct_reads.add_to(graph)
        expected = twins.run(work, False, steps=5).steps
        with twins.open_session(work, True) as session:
            stepping.cache_runs(session, is_small=True)
            twins.assert_close([session.run(work) for _ in range(5)], expected)
            assert session.is_replaced(features["age"])


def test_a_fed_feature_reaches_its_columns():
    with tf.Graph().as_default():
        tf.set_random_seed(1)
        features = features_of(rows())
        work, feeds = trained(features), {features["word"]: ["c", "b", "c"]}
        plain, optimized = (twins.run(work, each, 4, feeds) for each in (False, True))
    assert is_ahead(optimized.op_types)
    twins.assert_close((optimized.steps, optimized.weights), (plain.steps, plain.weights))


def test_an_error_comes_with_its_batch_and_names_the_users_op():
    with tf.Graph().as_default():
        table = {name: values[:4] for name, values in TABLE.items() if name != "age"}
        table["age"] = ["1", "2", "3", "old"]
        features = features_of(tf.data.Dataset.from_tensor_slices(table).batch(2))
        features["age"] = tf.strings.to_number(features["age"], name="years")
        work = trained(features)
        with twins.open_session(work, True) as session:
            session.run(work)
            assert not session.runtime.copy.ops("StringToNumber")
            with pytest.raises(tf.errors.InvalidArgumentError, match=r"(?s)years.*old|old.*years"):
                session.run(work)


def test_what_a_variable_or_a_draw_decides_stays_in_the_step():
    def build():
        features = features_of(rows())
        step = tf.Variable(0.0, trainable=False).assign_add(20.0)
        features["age"] += step + tf.random.uniform([], 0, 20)
        return trained(features)

    types = twins.assert_same(build, steps=5)
    assert types["Bucketize"]
    assert not types["StringToHashBucketFast"]


def test_a_summary_is_made_only_when_it_is_fetched():
    def build():
        features = features_of(rows(raw=np.full(10, np.nan, "f")))
        tf.summary.histogram("raw", features["raw"])
        return trained(features)

    assert is_ahead(twins.assert_same(build))


def test_a_second_read_keeps_its_iterator():
    def build():
        features = features_of(rows())
        iterator = features["age"].op.inputs[0]
        attrs = {x: features["age"].op.get_attr(x) for x in ("output_types", "output_shapes")}
        tf.raw_ops.IteratorGetNext(iterator=iterator, **attrs)
        return trained(features)

    assert not is_ahead(twins.assert_same(build))
