import pytest
import tensorflow.compat.v1 as tf
import tf_keras

from tests.compat.graph_optimizer import twins


def embedding_step(optimizer, use_resource, distinct=False):
    table = tf.get_variable("table", [50, 4], use_resource=use_resource)
    ids = tf.random.uniform([20], 0, 50, tf.int64)
    if distinct:
        ids = tf.unique(ids).y
    loss = tf.reduce_sum(tf.sin(tf.gather(table, ids) * 3))
    update = optimizer.apply_gradients(zip(tf.gradients(loss, [table]), [table], strict=True))
    for each in optimizer.variables():
        tf.add_to_collection(tf.GraphKeys.GLOBAL_VARIABLES, each)
    for each in vars(optimizer).get("_hyper", {}).values():
        tf.add_to_collection(tf.GraphKeys.GLOBAL_VARIABLES, each)
    return loss, getattr(update, "op", update)


@pytest.mark.parametrize(
    ("optimizer", "use_resource"),
    [
        (lambda: tf.train.AdamOptimizer(0.1), False),
        (lambda: tf.train.AdamOptimizer(0.1, epsilon=0.1), True),
        (lambda: tf.train.AdamOptimizer(0.1, beta1=0.0, beta2=0.9), False),
        (lambda: tf_keras.optimizers.legacy.Adam(0.1), True),
    ],
)
def test_sparse_adam_takes_one_pass(optimizer, use_resource):
    types = twins.assert_same(lambda: embedding_step(optimizer(), use_resource), steps=8)
    assert types["ResourceApplyAdam" if use_resource else "ApplyAdam"] == 1
    assert types["AssignSub"] + types["AssignSubVariableOp"] == 0


def test_amsgrad_is_not_taken_for_adam():
    types = twins.assert_same(
        lambda: embedding_step(tf_keras.optimizers.legacy.Adam(0.1, amsgrad=True), True)
    )
    assert not types["ResourceApplyAdam"]


@pytest.mark.parametrize("distinct", [True, False])
def test_only_rows_that_may_repeat_are_searched(distinct):
    types = twins.assert_same(
        lambda: embedding_step(tf.train.AdagradOptimizer(0.1), True, distinct)
    )
    assert (types["Unique"], types["UnsortedSegmentSum"]) == (1, 0 if distinct else 1)
