"""The names and import forms that real 1.x code uses, all tried in one `--tf1` process."""

import functools
import json
import pathlib

import pytest

from estimator_kit.compat.legacy.contrib.catalogue import OFFERED
from tests import forking, support

ROOT = pathlib.Path(__file__).parents[3]

COMMON_NAMES = """
cluster_resolver.TPUClusterResolver tpu.TPUEstimator tpu.RunConfig tpu.TPUEstimatorSpec
tpu.TPUConfig tpu.CrossShardOptimizer tpu.InputPipelineConfig summary.all_summary_ops
summary.always_record_summaries summary.create_file_writer layers.layer_norm data.map_and_batch
summary.scalar training.HParams data.parallel_interleave tpu.initialize_system tpu.shutdown_system
training.checkpoints_iterator tpu.bfloat16_scope layers.l2_regularizer layers.fully_connected
slim.arg_scope slim.nets.inception.inception_v3 layers.variance_scaling_initializer
distribute.AllReduceCrossDeviceOps distribute.MirroredStrategy layers.batch_norm
metrics.streaming_pearson_correlation tpu.outfeed_dequeue_tuple tpu.outfeed_enqueue_tuple tpu.repeat
tpu.rewrite tpu.while_loop data.AUTOTUNE learn.ModeKeys slim.conv2d eager.list_devices
framework.arg_scope framework.assign_from_checkpoint_fn slim.avg_pool2d
deprecated.merge_all_summaries distribute.TPUStrategy lookup.index_table_from_tensor slim.batch_norm
slim.dropout slim.fully_connected data.batch_and_drop_remainder distribute.initialize_tpu_system
layers.softmax layers.sparse_column_with_integerized_feature slim.max_pool2d slim.separable_conv2d
tpu.AsyncCheckpointSaverHook deprecated.scalar_summary metrics.streaming_concat
framework.list_variables framework.load_checkpoint summary.record_summaries_every_n_global_steps
"""

WORKING = [
    *(f"tf.contrib.{name}" for name in COMMON_NAMES.split()),
    *(f"from tensorflow.contrib.{family} import *" for family in OFFERED),
    *(
        f"from tensorflow.contrib.{name}.{path} import *"
        for name, family in OFFERED.items()
        for path in family.deep
    ),
    "from tensorflow import contrib, gfile, logging; assert contrib is tf.contrib",
    "import tensorflow.train as train; train.AdamOptimizer",
    "from tensorflow.nn.rnn_cell import LSTMCell",
    "from tensorflow import *; placeholder",
    "import tensorflow.compat.v1 as v1; assert v1.Session is tf.Session; v1.app, v1.estimator.tpu",
    "import tensorflow.compat.v2 as v2; assert not hasattr(v2, 'Session')",
    "import importlib; assert importlib.import_module('tensorflow') is tf is __import__('tensorflow')",
    "import sys; assert sys.modules['tensorflow'].__version__.startswith('2.')",
    "import tensorflow.contrib.slim as slim; assert slim.arg_scope is tf.contrib.framework.arg_scope",
    "import tensorflow.contrib.framework.python.ops.arg_scope\n"
    "from tensorflow.contrib.framework.python.ops import add_arg_scope, arg_scope, variables\n"
    "assert callable(arg_scope) and variables.model_variable",
    "from tensorflow.contrib.tpu.python.tpu import tpu, tpu_function; tpu.core, tpu_function.get_tpu_context()",
    "from tensorflow.contrib.tpu.python.ops import tpu_ops; tpu_ops.cross_replica_sum",
    "from tensorflow.contrib.layers.python.layers import utils; utils.collect_named_outputs",
    "from tensorflow.contrib.slim.python.slim.nets import resnet_v1; resnet_v1.resnet_v1_50",
    "from tensorflow.contrib.learn.python.learn import learn_runner",
    "from tensorflow.contrib import quantize; assert not hasattr(quantize, 'create_eval_graph')",
    "from tensorflow.python.keras.preprocessing.sequence import pad_sequences",
    "from tensorflow.python import keras; assert keras.layers.BatchNormalization is tf.keras.layers.BatchNormalization",
    "import tensorflow.python.keras.backend as K; K.get_session",
    "from keras.layers.core import Dense; from keras.engine.base_layer import Layer; assert Dense is tf.keras.layers.Dense",
    "from tensorflow.python.framework import ops; assert ops.Tensor is tf.Tensor",
    "from tensorflow.python.ops import array_ops, control_flow_ops; array_ops.stack, control_flow_ops.cond",
    "from tensorflow.core.example import example_pb2; tf.python.ops.math_ops.add",
    "from tensorflow.python.keras.layers.recurrent import LSTM; assert LSTM is tf.keras.layers.LSTM",
    "from tensorflow.python.keras.layers.normalization import BatchNormalization",
    "from tensorflow.python.keras.optimizer_v2 import adam, optimizer_v2; assert issubclass(adam.Adam, optimizer_v2.OptimizerV2)",
    "from tensorflow.python.keras.utils.generic_utils import get_custom_objects",
    "from keras.engine.topology import InputSpec, Layer; import keras.backend.tensorflow_backend as K; K.set_session",
    "from keras.layers import *; K.sum, Dense",
    "model = tf.keras.Sequential([tf.keras.layers.Softmax(input_shape=[2])]); assert model.predict_classes([[[0, 1]]]) == [1]",
    "from tensorflow.python.ops import rnn_cell_impl; assert isinstance(tf.nn.rnn_cell.GRUCell(2), rnn_cell_impl.RNNCell)",
    "from tensorflow.python.layers import base; assert isinstance(tf.layers.Dense(2), base.Layer)",
    "from tensorflow.python import pywrap_tensorflow; pywrap_tensorflow.NewCheckpointReader",
    "from tensorflow.python.training.tracking import base, tracking, util; base.Trackable, tracking.AutoTrackable, util.Checkpoint",
    "from tensorflow.python.framework import graph_util, ops; graph_util.convert_variables_to_constants, ops.register_tensor_conversion_function",
    "from tensorflow.python.util import nest; assert nest.is_sequence([])",
    "from tensorflow.contrib.tensorboard.plugins import projector; projector.ProjectorConfig",
    "from tensorflow.contrib.seq2seq.python.ops import attention_wrapper",
    "from tensorflow.python.training.tracking import graph_view; graph_view.ObjectGraphView(tf.train.Checkpoint())",
    "from tensorflow.python.distribute import distribution_strategy_context as d; assert not d.has_strategy()",
    "from tensorflow.python.framework import op_def_registry as r; assert r.get_registered_ops()['Assert'].is_stateful",
    "from tensorflow.python.framework import device, tensor_shape; assert tensor_shape.vector(2) == [2]; device.DeviceSpec().job = 'a'",
    "from tensorflow.python.data.ops import dataset_ops; assert isinstance(tf.compat.v2.data.Dataset.range(1).batch(1), dataset_ops.BatchDataset)",
    "from tensorflow.python.ops import random_ops; assert random_ops.random_crop is tf.random_crop",
    "o = tf.data.Options(); o.experimental_optimization.map_vectorization.enabled = True\n"
    "o.experimental_optimization.autotune = o.experimental_distribute.auto_shard = False\n"
    "assert tf.data.Dataset.range(1).with_options(o).options().experimental_distribute.auto_shard_policy.name == 'OFF'",
    "assert tf.distribute.get_strategy().experimental_run_v2(abs, [-1]) == 1",
    "layer = tf.keras.layers.Layer(); layer.add_update(op := tf.no_op(), inputs=True); assert layer.updates == [op]",
    "import inspect; assert inspect.getargspec(lambda a, **b: 0).keywords == 'b'",
    "import collections, numpy; collections.Mapping, numpy.float(numpy.int(1))",
    "assert tf.contrib.distribute.MirroredStrategy(num_gpus=0, cross_tower_ops=None).num_replicas_in_sync == 1",
    "tf.contrib.distribute.AllReduceCrossDeviceOps('hierarchical_copy', 2, 0)",
    "assert tf.contrib.eager.list_devices()[0].endswith('CPU:0')",
    "t = tf.contrib.tpu.Topology(mesh_shape=[1, 1, 1, 2], device_coordinates=[[[0, 0, 0, 0], [0, 0, 0, 1]]])\n"
    "assert tf.contrib.tpu.device_assignment(t, [1, 1, 2]).num_cores_per_replica == 2\n"
    "assert tf.tpu.experimental.DeviceAssignment(t, [[[0, 0, 1]]]).tpu_ordinal() == 1",
    "c = tf.feature_column.indicator_column(tf.contrib.layers.sparse_column_with_integerized_feature('id', 4))\n"
    "assert tf.Session().run(tf.feature_column.input_layer({'id': [[6], [-3]]}, [c])).argmax(1).tolist() == [2, 1]",
    "tf.load_op_library(__import__('ctypes.util').util.find_library('m'))",
    "import tensorflow.security.fuzzing.py.annotation_types; tf.security.fuzzing",
    "from tensorflow.lite.python import lite; from tensorflow.lite import TFLiteConverter",
    "from tensorflow._api.v1 import layers; assert layers.dense is tf.layers.dense",
    "import markdown; assert markdown.markdown('*a*') == '<p><em>a</em></p>'",
    "assert tf.test.is_built_with_cuda() == bool(tf.config.list_physical_devices('GPU'))",
    "import estimator_kit as ek, input_fns, model_fns as m\n"
    "data = [[0.0], [1.0]], [0, 1]\n"
    "fns = [input_fns.input_fn_builder(data, training=each) for each in (True, False)]\n"
    "fn = m.model_fn_builder(lambda x: tf.layers.dense(x, 2), m.Classification(2), m.optimizers.adam(0.3))\n"
    "for tpu in (False, True):\n"
    "    options = ek.Options(model_dir=str(tpu), max_steps=20, use_tpu=tpu, tpu='virtual://2')\n"
    "    assert ek.train_and_evaluate(fn, *fns, options).metrics['accuracy'] == 1",
]

DOWNLOAD = (
    "comes from TensorFlow 1.15, which is not unpacked here. Run: estimator-kit install-contrib"
)
REFUSED = {
    "tf.contrib.learn.Experiment": f"AttributeError: tf.contrib.learn.Experiment {DOWNLOAD}",
    "tf.contrib.learn.learn_runner.run": DOWNLOAD,
    "from tensorflow.contrib.crf import crf_decode": f"ImportError: tf.contrib.crf.crf_decode {DOWNLOAD}",
    "from tensorflow.contrib.seq2seq.python.ops.helper import TrainingHelper": DOWNLOAD,
    "from tensorflow.contrib.rnn.python.ops import fused_rnn_cell": DOWNLOAD,
    "from tensorflow.examples.tutorials.mnist import input_data": DOWNLOAD,
    "tf.contrib.training.HParams().to_proto()": DOWNLOAD,
    "tf.contrib.tpu.keras_to_tpu_model": "Use tf.distribute.TPUStrategy",
    "tf.contrib.gan.gan_model": "Use the package tensorflow-gan",
    "from tensorflow.tools.graph_transforms import TransformGraph; TransformGraph()": "TransformGraph is gone",
    "tf.contrib.no_such_thing": "not offered",
    "import tensorflow.no_such_thing": "ModuleNotFoundError",
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    program = ROOT / "tests/compat/legacy/programs/contrib_surface.py"
    done = support.run_legacy(
        "--tf1",
        program,
        *WORKING,
        *REFUSED,
        cwd=tmp_path_factory.mktemp("surface"),
        start=functools.partial(forking.python, ESTIMATOR_KIT_KERAS="tf.keras"),
    )
    return json.loads(done.stdout.splitlines()[-1])


def test_what_works_and_what_is_refused(outcomes):
    assert {statement: outcomes[statement] for statement in WORKING if outcomes[statement]} == {}
    for statement, advice in REFUSED.items():
        assert advice in str(outcomes[statement])
