import pytest
import tensorflow.compat.v1 as tf
import tf_keras

from estimator_kit.compat.graph_optimizer.updates import sparse_adam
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
@pytest.mark.parametrize("is_large", [False, True])
def test_sparse_adam_takes_one_pass(optimizer, use_resource, is_large, monkeypatch):
    if is_large:
        monkeypatch.setattr(sparse_adam, "_CACHED_VALUES", 0)
    types = twins.assert_same(lambda: embedding_step(optimizer(), use_resource), steps=8)
    assert types["ResourceApplyAdam" if use_resource else "ApplyAdam"] == 1
    assert types["AssignSub"] + types["AssignSubVariableOp"] == 0


def test_each_table_keeps_the_rate_of_its_optimizer():
    def build():
        tables = [tf.get_variable(name, [50, 4], use_resource=False) for name in "abc"]
        ids = tf.random.uniform([20], 0, 50, tf.int64)
        loss = tf.reduce_sum(tf.sin(sum(tf.gather(each, ids) for each in tables) * 3))
        quick, slow = tf.train.AdamOptimizer(0.1), tf.train.AdamOptimizer(0.01)
        return quick.minimize(loss, var_list=tables[:2]), slow.minimize(loss, var_list=tables[2:])

    assert twins.assert_same(build, steps=4, tolerance=1e-4)["ApplyAdam"] == 3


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


def test_an_update_waits_for_the_gradient_that_reads_the_old_weights():
    with tf.Graph().as_default():
        x, weights = tf.ones([2, 6]), tf.get_variable("weights", [36], use_resource=False)
        loss = tf.reduce_sum(tf.sin(x @ tf.reshape(weights, [6, 6])))
        to_input, to_weights = tf.gradients(loss, [x, weights])
        update = tf.assign_sub(weights, to_weights).op
        with twins.open_session([to_input, update], True) as session:
            expected = session.run(to_input)
            twins.assert_close(session.run([to_input, update])[0], expected)
            waiting = session.runtime.current(update.name)
            assert [each.name for each in waiting.control_inputs] == [to_input.op.name]


def written_adam(use_resource, decay=0.1, rest=0.1, stale=False, beta=0.999):
    """Returns a step with an Adam that is written out, on a table and on a matrix."""
    with tf.variable_scope("model", use_resource=use_resource):
        weights = [tf.get_variable("table", [50, 4]), tf.get_variable("matrix", [4, 3])]
        vectors = tf.gather(weights[0], tf.random.uniform([20], 0, 50, tf.int64))
        loss = tf.reduce_sum(tf.sin(vectors @ weights[1] * 3))
        gradients, _ = tf.clip_by_global_norm(tf.gradients(loss, weights), 1.0)
        stores = []
        for index, (each, gradient) in enumerate(zip(weights, gradients, strict=True)):
            first, second = (
                tf.get_variable(f"{name}{index}", each.shape, initializer=tf.zeros_initializer())
                for name in "mv"
            )
            mean = tf.multiply(0.9, first) + tf.multiply(rest, gradient)
            square = tf.multiply(beta, second) + tf.multiply(1 - beta, tf.square(gradient))
            change = mean / (tf.sqrt(square) + 1e-3)
            change = change + decay * each if decay else change
            stores += [each.assign(each - 0.02 * change), first.assign(mean)]
            stores += [] if stale else [second.assign(square)]
    return loss, tf.group(stores)


@pytest.mark.parametrize("use_resource", [False, True])
@pytest.mark.parametrize("decay", [0, 0.1])
def test_a_written_adam_works_in_place(use_resource, decay):
    types = twins.assert_same(lambda: written_adam(use_resource, decay), steps=6, tolerance=3e-5)
    assert types["ResourceApplyAdam" if use_resource else "ApplyAdam"] == 2
    assert types["Assign"] + types["AssignVariableOp"] == 0


def test_a_written_adam_keeps_pythons_one_less_beta(graph):
    tf.set_random_seed(1)
    work = written_adam(False)
    plain, optimized = (twins.run(work, each, steps=1) for each in (False, True))
    assert optimized.op_types["ApplyAdam"] == 2
    twins.assert_close(optimized.weights["model/v1"], plain.weights["model/v1"], 2e-6)


@pytest.mark.parametrize("change", [{"rest": 0.1001}, {"stale": True}, {"beta": 0.9999}])
def test_a_different_update_is_not_taken_for_adam(change):
    assert not twins.assert_same(lambda: written_adam(False, **change))["ApplyAdam"]
