import time

import numpy as np
import tensorflow as tf


def test_no_thread_of_an_array_input_outlives_its_coordinator():
    class SlowToClose(tf.compat.v1.Session):
        def run(self, fetches, *args, **kwargs):
            if fetches.type.startswith("QueueClose"):
                time.sleep(0.3)
            return super().run(fetches, *args, **kwargs)

    with tf.Graph().as_default():
        tf.compat.v1.estimator.inputs.numpy_input_fn(np.ones(3), shuffle=False)()
        with SlowToClose() as session:
            coordinator = tf.train.Coordinator()
            coordinator.request_stop()
            threads = tf.compat.v1.train.start_queue_runners(session, coordinator)
            coordinator.join()
            assert [thread.is_alive() for thread in threads] == [False, False]
