"""How `compare` keeps the threads of a queue from racing."""

import tensorflow.compat.v1 as tf

from estimator_kit.compat.compare.chance import input_order


def test_a_queue_keeps_one_thread_for_each_source():
    with tf.Graph().as_default(), input_order.building_an_input():
        queue = tf.FIFOQueue(9, [tf.int32])
        first, second = tf.constant(1), tf.constant(2)
        runner = tf.train.QueueRunner(queue, [queue.enqueue(x) for x in (first, first, second)])
        tf.train.add_queue_runner(runner)
    assert [op.inputs[1].name for op in runner.enqueue_ops] == [first.name, second.name]
