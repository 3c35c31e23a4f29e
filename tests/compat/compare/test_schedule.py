"""The steps at which a schedule turns are found from its graph."""

import pytest
import tensorflow.compat.v1 as tf

from estimator_kit.compat.compare.calls import schedule

SCHEDULES = {
    "pieces": (lambda x: tf.train.piecewise_constant(x, [300, 7000], [1.0, 0.1, 0.0]), [301, 7001]),
    "epochs": (lambda x: tf.where(tf.cast(x, tf.float32) / 1251 < 30, 1.0, 0.1), [37_530]),
    "warm-up": (lambda x: tf.minimum(1.0, tf.cast(x, tf.float32) / 1000), [1001]),
    "stairs": (lambda x: tf.train.exponential_decay(1.0, x, 777, 0.5, staircase=True), [777]),
    "smooth": (lambda x: tf.train.exponential_decay(1.0, x, 777, 0.5), []),
}  # fmt: skip


@pytest.mark.usefixtures("graph")
@pytest.mark.parametrize("name", SCHEDULES)
def test_turns(name):
    build, expected = SCHEDULES[name]
    step = tf.train.create_global_step()
    build(step)
    found = schedule.Schedule(tf.get_default_graph(), [step])
    with tf.Session() as session:

        def run_at(global_step, fetches):
            step.load(global_step, session)
            return session.run(fetches)

        assert found.turns(5, run_at) == expected


@pytest.mark.usefixtures("graph")
def test_what_cannot_be_tried_out_gives_its_constants():
    step = tf.train.create_global_step()
    with tf.control_dependencies([tf.Variable(0).assign_add(1)]):
        tf.less(step, 4000)
    tf.equal(step % 50, 0)
    found = schedule.Schedule(tf.get_default_graph(), [step])
    assert found.turns(5, run_at=None) == []
    assert found.constants() >= {50, 4000}


def test_late_steps_cross_the_run_and_straddle_each_turn():
    assert schedule.late_steps(5, 406, [300, 900], {2, 77, 10**6}) == [
        76, 77, 105, 205, 299, 300, 305, 405, 899, 900,
    ]  # fmt: skip
