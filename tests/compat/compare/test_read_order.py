"""A step that reads a variable while another op writes it gives one answer."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from estimator_kit.compat.compare.chance import read_order


@pytest.mark.usefixtures("graph")
def test_a_read_behind_another_write_still_precedes_its_own_variables_write():
    weight, average = (tf.Variable(1.0, use_resource=True) for _ in range(2))
    slow = tf.reduce_sum(tf.linalg.inv(tf.eye(400) + tf.random.uniform([400, 400], 0, 1e-4)))
    with tf.control_dependencies([average.assign(slow)]):
        beside = weight.read_value() * 1
    write = weight.assign(5.0)
    with tf.control_dependencies([write]):
        after = weight.read_value() * 1
    read_order.put_reads_before_writes([beside, after])
    with tf.Session(config=tf.ConfigProto(inter_op_parallelism_threads=2)) as session:
        session.run(tf.global_variables_initializer())
        np.testing.assert_array_equal(session.run([beside, after]), [1, 5])
