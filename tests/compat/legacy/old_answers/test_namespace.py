from tests import forking

UNDER_EVERY_NAME = """
import inspect, pickle, sys
import estimator_kit
estimator_kit.install(tf1=True)
import numpy as np
import tensorflow as tf
import tensorflow.compat.v1 as v1
import tensorflow.compat.v2 as v2
from tensorflow.python.ops import image_ops
from tensorflow.python.ops.image_ops_impl import per_image_standardization

old = tf.image.per_image_standardization
assert old(np.zeros((2, 2, 1), np.uint8)).dtype == tf.uint8
for module in (v1.image, v2.image, image_ops):
    assert module.per_image_standardization is old
assert per_image_standardization is old
assert pickle.loads(pickle.dumps(old)) is old
assert str(inspect.signature(old)) == "(image)"

# The builders and TensorFlow itself keep today's.
real = sys.modules["tensorflow"]
assert real.image.per_image_standardization(np.zeros((2, 2, 1), np.uint8)).dtype == tf.float32

# A script's own patch reaches TensorFlow.
image_ops.flip_up_down = len
assert sys.modules["tensorflow.python.ops.image_ops"].flip_up_down is len
"""


def test_old_code_finds_the_old_function_under_every_name():
    done = forking.python("-c", UNDER_EVERY_NAME)
    assert done.returncode == 0, done.stderr
