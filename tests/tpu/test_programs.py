"""Hand-written TPU programs on the virtual TPU, against NumPy."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from tensorflow.python.tpu import training_loop
from tensorflow.python.tpu.ops import tpu_ops

from estimator_kit import UsageError

pytestmark = pytest.mark.usefixtures("graph")


def replicate(computation, values):
    return [outputs[0] for outputs in tf.tpu.replicate(computation, [[each] for each in values])]


def run(fetches, address="virtual://4"):
    with tf.Session(address) as session:
        session.run(tf.global_variables_initializer())
        return session.run(fetches)


def resource(name, value, trainable=False):
    return tf.get_variable(name, initializer=value, trainable=trainable, use_resource=True)


@pytest.mark.parametrize(
    ("groups", "expected"),
    [
        (None, [15, 15, 15, 15]),
        ([[0, 2], [3, 1]], [5, 10, 5, 10]),
        ([[0], [1], [2], [3]], [1, 2, 4, 8]),
    ],
)
def test_cross_replica_sum(groups, expected):
    outputs = replicate(lambda x: tf.tpu.cross_replica_sum(x, groups), [1.0, 2.0, 4.0, 8.0])
    assert run(outputs) == expected


def test_gradient_of_a_grouped_sum_with_computed_groups():
    def computation(x):
        total = tf.tpu.cross_replica_sum(x * x, tf.reshape(tf.range(4), [2, 2]))
        return tf.gradients(total, x)[0]

    assert run(replicate(computation, [1.0, 2.0, 3.0, 4.0])) == [4, 8, 12, 16]


def test_all_to_all_transposes():
    blocks = np.arange(16, dtype=np.float32).reshape(4, 4)
    outputs = replicate(lambda x: tpu_ops.all_to_all(x, 0, 0, split_count=4), blocks)
    np.testing.assert_array_equal(run(outputs), blocks.T)


def test_collective_permute_gives_zeros_to_those_left_out():
    outputs = replicate(
        lambda x: tpu_ops.collective_permute(x, [[0, 1], [1, 3]]), [5.0, 6.0, 7.0, 8.0]
    )
    assert run(outputs) == [0, 5, 0, 6]


def test_inner_loops_run_a_different_number_of_times(control_flow):
    def collatz_steps(n):
        def step(n, count):
            return tf.cond(tf.equal(n % 2, 0), lambda: n // 2, lambda: 3 * n + 1), count + 1

        return tf.while_loop(lambda n, _: n > 1, step, (n, 0))[1]

    def computation(n):
        def step(total):
            return total + 1000 * tf.tpu.cross_replica_sum(collatz_steps(n)) + collatz_steps(n)

        return training_loop.repeat(2, step, [0])

    steps = np.array([0, 7, 8, 16])
    assert run(replicate(computation, [1, 3, 6, 7])) == list(2 * (1000 * steps.sum() + steps))


def test_switch_case_and_nested_functions(control_flow):
    @tf.function
    def total(x):
        return tf.tpu.cross_replica_sum(x)

    def computation(index):
        branches = [lambda: tf.constant(10), lambda: index * 20, lambda: index - 30]
        return tf.switch_case(index, branches) + total(index) * total(1)

    assert run(replicate(computation, [0, 1, 2, 7])) == [50, 60, 12, 17]


def test_sum_inside_a_loop_whose_count_the_replicas_compute_alike(control_flow):
    def computation(pair):
        def body(i, x):
            return i + 1, tf.tpu.cross_replica_sum(x)

        return tf.while_loop(lambda i, _: i < pair[0], body, (0, pair[1]))[1]

    pairs = np.int32([[3, 1], [3, 2], [3, 3], [3, 4]])
    assert run(replicate(computation, pairs)) == [160] * 4


@pytest.mark.parametrize("around", ["cond", "while"])
def test_disagreement_around_a_sum_is_an_error_and_no_hang(control_flow, around):
    def computation(x):
        if around == "cond":
            return tf.cond(x > 1, lambda: tf.tpu.cross_replica_sum(x), lambda: x)
        return tf.while_loop(lambda n: n < 3, lambda n: n + tf.tpu.cross_replica_sum(1), [x])

    with pytest.raises(tf.errors.InvalidArgumentError, match="replicas disagree"):
        run(replicate(computation, [1, 2, 3, 4]))


def test_replicas_own_their_variables_for_one_launch(control_flow):
    total = resource("total", 100.0)

    def computation(x):
        return training_loop.repeat(3, lambda _: tf.identity(total.assign_add(x)), [0.0])

    outputs = replicate(computation, [1.0, 2.0, 3.0, 4.0])
    with tf.Session("virtual://4") as session:
        session.run(total.initializer)
        assert session.run(outputs) == [103, 106, 109, 112]
        assert session.run(total) == 103
        assert session.run(outputs) == [106, 109, 112, 115]


def test_a_write_that_only_some_replicas_make_stays_theirs(control_flow):
    flag = resource("flag", 0)

    def computation(x):
        write = tf.cond(x > 2, lambda: tf.group(flag.assign(7)), tf.no_op)
        with tf.control_dependencies([write]):
            return flag.read_value()

    assert run(replicate(computation, [1, 2, 3, 4])) == [0, 0, 7, 7]


def test_a_write_that_all_replicas_make_happens_once():
    counter = resource("counter", 0)
    outputs = replicate(lambda x: counter.assign_add(1) + 0 * x, [1, 2, 3, 4])
    assert run(outputs) == [1, 1, 1, 1]


def test_the_host_sees_no_change_from_a_launch_that_fails(control_flow):
    counter = resource("counter", 0)

    def step(_):
        with tf.control_dependencies([tf.Assert(counter.assign_add(1) < 3, ["stop"])]):
            return tf.constant(0)

    launch = tf.tpu.rewrite(lambda: training_loop.repeat(5, step, [0]))
    with tf.Session("virtual://1") as session:
        session.run(counter.initializer)
        with pytest.raises(tf.errors.InvalidArgumentError, match="stop"):
            session.run(launch)
        assert session.run(counter) == 0


def test_a_weight_cached_outside_the_loop_is_reported(caplog):
    weight = resource("weight", 1.0, trainable=True)
    cached = weight.read_value()
    run(tf.tpu.rewrite(lambda: training_loop.repeat(3, lambda _: weight.assign_add(cached), [0.0])))
    assert "trains weight, but uses a value of it that is read once before" in caplog.text


def test_equal_private_weights_are_not_called_diverged(caplog):
    weight = resource("weight", 0.0, trainable=True)
    assert run(replicate(lambda x: weight.assign_add(x) + 0, [2.0] * 4)) == [2] * 4
    assert "diverged" not in caplog.text


@pytest.mark.parametrize("seed", [None, 3])
def test_random_numbers_differ_by_replica_and_step(control_flow, seed):
    tf.set_random_seed(seed)

    def computation(_):
        def step(older, newer):
            return newer, tf.random.uniform([])

        return tf.stack(training_loop.repeat(2, step, [0.0, 0.0]))

    outputs = replicate(computation, [0] * 4)
    first, second = np.ravel(run(outputs)), np.ravel(run(outputs))
    assert len(set(first)) == 8
    assert np.array_equal(first, second) == (seed is not None)


def test_launch_inside_a_host_loop(control_flow):
    def launch(i, x):
        outputs = replicate(tf.tpu.cross_replica_sum, [x, x + 1])
        return i + 1, tf.reshape(outputs[1], [])

    assert run(tf.while_loop(lambda i, _: i < 3, launch, (0, 1))[1]) == 15


def test_feeds_by_hand_and_a_graph_that_grows():
    def computation():
        (x,) = tpu_ops.infeed_dequeue_tuple([tf.float32], [[]])
        return tpu_ops.outfeed_enqueue_tuple([x * scale])

    scale = resource("scale", 2.0)
    value = tf.placeholder(tf.float32, [])
    enqueue = tpu_ops.infeed_enqueue_tuple([value], [[]], device_ordinal=0)
    launch = tf.tpu.rewrite(computation)
    with tf.Session("virtual://1") as session:
        session.run(scale.initializer)
        session.run(enqueue, {value: 4})
        session.run(launch)
        dequeue = tpu_ops.outfeed_dequeue_tuple([tf.float32], [[]], device_ordinal=0)
        assert session.run(dequeue) == [8]
        with tf.control_dependencies([enqueue]):
            triple = scale.assign(3.0)
        session.make_callable(triple, [value])(5)
        assert session.run([launch, dequeue])[1] == [15]


def test_a_feed_that_nothing_writes_is_an_error_and_no_hang():
    launch = tf.tpu.rewrite(lambda: tpu_ops.infeed_dequeue(tf.int32, []))
    with pytest.raises(UsageError, match=r"no op .* writes to the infeed of core 0 \(int32\)"):
        run(launch)


def test_an_error_points_to_the_line_that_made_the_op():
    outputs = replicate(lambda x: tf.debugging.check_numerics(1 / x, "inverse"), [1.0, 0.0])
    with pytest.raises(tf.errors.InvalidArgumentError, match="On replica 1") as caught:
        run(outputs)
    assert caught.value.op.type == "CheckNumerics"
    assert __file__ in str(caught.value)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: replicate(tf.identity, [1] * 8), "8 replicas, but virtual://4 has 4 cores"),
        (lambda: tf.tpu.cross_replica_sum(1.0, [[0, 1]]), "outside the TPU computation"),
        (lambda: replicate(lambda x: tf.tpu.cross_replica_sum(x, [[0, 1]]), [1] * 4), "do not fit"),
        (tf.raw_ops.IsTPUEmbeddingInitialized, "runs only on hardware"),
    ],
)
def test_refusals(build, message):
    with pytest.raises(UsageError, match=message):
        run(build())


@pytest.mark.parametrize(
    "address", ["virtual://", "virtual://0", "virtual://x", "virtual://8/hosts=3"]
)
def test_bad_addresses(address):
    with pytest.raises(UsageError, match=address):
        tf.Session(address)


def test_other_sessions_are_untouched():
    outputs = replicate(tf.tpu.cross_replica_sum, [1.0, 2.0])
    before = tf.get_default_graph().as_graph_def()
    with tf.Session("virtual://2") as virtual, tf.Session() as ordinary:
        assert virtual.run(outputs) == [3, 3]
        assert type(ordinary) is tf.Session
        assert "TPU" not in {device.device_type for device in ordinary.list_devices()}
        with pytest.raises(tf.errors.OpError):
            ordinary.run(outputs)
    assert tf.get_default_graph().as_graph_def() == before
    resolver = tf.distribute.cluster_resolver.TPUClusterResolver("grpc://127.0.0.1:1")
    assert resolver.master() == "grpc://127.0.0.1:1"


def test_a_fetched_array_is_the_callers_own(on):
    weights = resource("weights", np.ones(64, "f"))
    with tf.Session(on(2)) as session:
        session.run(weights.initializer)
        session.run(weights)[:] = 0
        assert session.run(weights).all()
