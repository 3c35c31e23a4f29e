import os

# Before TensorFlow loads, so that no TPU client or file system asks a cloud host for anything.
os.environ.update(NO_GCE_CHECK="True", TPU_SKIP_MDS_QUERY="1")
for _name in ("TPU_NAME", "TPU_CONFIG", "KUBE_GOOGLE_CLOUD_TPU_ENDPOINTS", "TF_CONFIG"):
    os.environ.pop(_name, None)

import pytest  # noqa: E402

import estimator_kit  # noqa: E402

estimator_kit.install()

import tensorflow.compat.v1 as tf  # noqa: E402


@pytest.fixture(params=["v1", "v2"])
def control_flow(request):
    if request.param == "v1":
        tf.disable_control_flow_v2()
    yield request.param
    tf.enable_control_flow_v2()


@pytest.fixture
def graph():
    with tf.Graph().as_default() as graph:
        yield graph
