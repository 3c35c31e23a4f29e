import zlib

import pytest
import tensorflow.compat.v1 as tf


@pytest.fixture(autouse=True)
def _shapes_of_either_version(request):
    """Gives about half of the tests the shapes of `--tf1`, whose sizes are no plain numbers."""
    if zlib.crc32(request.node.name.encode()) % 2:
        tf.disable_v2_tensorshape()
    yield
    tf.enable_v2_tensorshape()
