"""A 1.x script's `gpu_options` reach the first maker of GPU devices. The GPUs are only listed."""

import json

from tests import support

TWO_GPUS = """
import json
import tensorflow as tf
from tensorflow.python import pywrap_tfe
from tensorflow.python.client import pywrap_tf_session
from tensorflow.python.eager import context

runtime = context.context()
runtime._initialize_physical_devices()
for number in "01":
    gpu = context.PhysicalDevice("/physical_device:GPU:" + number, "GPU")
    runtime._physical_devices.append(gpu)
    runtime._visible_device_list.append(gpu)
    runtime._memory_growth_map[gpu] = None
"""

SCRIPT = """
makers = []
def watch(module, name, maker):
    real = getattr(module, name)
    def noted(handle, serialized):
        config = tf.ConfigProto.FromString(serialized)
        gpus = config.gpu_options
        if config.device_count.get("GPU", 1):
            makers.append([maker, gpus.visible_device_list, gpus.allow_growth])
        return real(handle, serialized)
    setattr(module, name, noted)
watch(pywrap_tfe, "TFE_ContextOptionsSetConfig", "eager")
watch(pywrap_tf_session, "_TF_SetConfig", "session")

double = tf.function(lambda x: 2 * x)

def model_fn(features, mode):
    loss = tf.reduce_sum(double(features) * tf.get_variable("w", initializer=1.0))
    step = tf.train.GradientDescentOptimizer(1).minimize(loss, tf.train.get_global_step())
    return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=step)

options = tf.GPUOptions(allow_growth=True, visible_device_list="1")
config = tf.estimator.RunConfig("run", session_config=tf.ConfigProto(gpu_options=options))
estimator = tf.estimator.Estimator(model_fn, config=config)
estimator.train(lambda: tf.data.Dataset.range(4).map(tf.to_float).batch(2), steps=2)
tf.Session().close()
in_a_graph = double.get_concrete_function(tf.TensorSpec([2]))
with context.eager_mode():
    later = in_a_graph(tf.ones([2])).numpy().tolist()
print(json.dumps([makers, float(estimator.get_variable_value("w")), later]))
"""


def test_the_first_session_makes_the_devices_and_all_that_follows_agrees(tmp_path):
    (tmp_path / "job.py").write_text(TWO_GPUS + SCRIPT)
    done = support.run_legacy("--tf1", "job.py", cwd=tmp_path)
    makers, weight, later = json.loads(done.stdout.splitlines()[-1])
    assert [maker for maker, *_ in makers] == ["session", "session", "eager"]
    assert [options for _, *options in makers] == [["1", True]] * 3
    assert (weight, later) == (1 - 2 * (0 + 1 + 2 + 3), [2, 2])


SERVER = """
from estimator_kit.compat.tpu import accelerators

config = tf.ConfigProto(gpu_options=tf.GPUOptions(visible_device_list="1"))
tf.train.Server.create_local_server(config=config)
print(runtime.config.gpu_options.visible_device_list)
try:
    accelerators.hide_from_tensorflow()
except Exception as error:
    print(error)
"""


def test_a_server_makes_the_devices_too_and_pjrt_then_says_that_they_are_taken(tmp_path):
    (tmp_path / "job.py").write_text(TWO_GPUS + SERVER)
    visible, refusal = support.run_legacy("--tf1", "job.py", cwd=tmp_path).stdout.splitlines()
    assert visible == "1"
    assert "already taken /physical_device:GPU:0" in refusal
