"""Uses the private names, the tools and the old keywords that public code does."""

import glob
import importlib

import numpy as np
import recording
import tensorflow as tf
from recording import case


def events(folder):
    (path,) = glob.glob(f"{folder}/events.*")
    return list(tf.train.summary_iterator(path))


@case
def top_of_the_source():
    from tensorflow.python import constant, control_flow_ops, math_ops, ops, state_ops, train

    count = tf.Variable(1.0)
    with ops.control_dependencies([control_flow_ops.group(state_ops.assign(count, 3.0))]):
        result = math_ops.square(ops.convert_to_tensor(count.read_value())) + constant(1.0)
    return [recording.run(result)["outputs"], train.AdamOptimizer().get_name()]


@case
def moved_names():
    from tensorflow.compiler.xla.experimental.xla_sharding import xla_sharding
    from tensorflow.python.keras import utils
    from tensorflow.python.keras.engine import network
    from tensorflow.python.ops import parallel_for
    from tensorflow.python.saved_model import nested_structure_coder
    from tensorflow.python.util.tf_export import estimator_export

    coder = nested_structure_coder.StructureCoder()
    x = tf.constant([1.0, 2.0])
    inputs = tf.keras.Input([2])
    return [
        coder.decode_proto(coder.encode_structure({"a": [1, None]})),
        estimator_export(v1=["estimator.Thing"])(type("Thing", (), {})).__name__,
        utils.serialize_keras_class_and_config("Thing", {"size": 2}),
        recording.run(parallel_for.jacobian(x * x, x, use_pfor=False))["outputs"],
        len(network.Network(inputs, tf.keras.layers.ReLU()(inputs)).layers),
        callable(xla_sharding.replicate),
    ]


@case
def events_writer():
    from tensorflow.python import pywrap_tensorflow

    tf.gfile.MakeDirs("written")
    writer = pywrap_tensorflow.EventsWriter(b"written/events")
    writer.WriteEvent(tf.Event(step=7))
    writer.Close()
    return [each.step for each in events("written")]


@case
def profiler():
    from tensorflow.python.eager import profiler

    with profiler.Profiler("profile"):
        recording.run(tf.ones(2) + 1)
    return len(glob.glob("profile/plugins/profile/*/local.*"))


@case
def frozen_graph():
    from tensorflow.python.tools import freeze_graph, import_pb_to_tensorboard

    tf.add(tf.Variable(1.0, name="a"), tf.Variable(2.0, name="b"), name="sum")
    with tf.Session() as session:
        session.run(tf.global_variables_initializer())
        prefix = tf.train.Saver().save(session, "model/weights")
        tf.train.write_graph(session.graph, "model", "graph.pb", as_text=False)
    with tf.Graph().as_default():
        arguments = ["model/graph.pb", "", True, prefix, "sum", "", "", "frozen.pb", True, ""]
        freeze_graph.freeze_graph(*arguments, variable_names_blacklist="b")
    import_pb_to_tensorboard.import_to_tensorboard("frozen.pb", "shown")
    (shown,) = [each.graph_def for each in events("shown") if each.graph_def][:1]
    return {each.name: each.op == "Const" for each in tf.GraphDef.FromString(shown).node}


@case
def debugger():
    from tensorflow.python import debug

    options = debug.WatchOptions(node_name_regex_whitelist="watched")
    given = tf.placeholder(tf.float32, [])
    total = tf.add(given, 2.0, name="watched")
    with tf.Session() as plain:
        session = debug.DumpingDebugWrapperSession(
            plain, "dumps", lambda *_: options, log_usage=False
        )
        session.run(total * 2, {given: 1.0})
    (folder,) = glob.glob("dumps/run_*")
    return [each.node_name for each in debug.DebugDumpDir(folder).dumped_tensor_data]


@case
def tensorboard_summaries():
    from tensorboard import summary

    curve = summary.pr_curve("curve", [True, False], tf.constant([0.75, 0.25]), num_thresholds=3)
    number = importlib.import_module("tensorboard").summary.scalar("loss", 2.0, display_name="Loss")
    written = [tf.Summary.FromString(x) for x in recording.run([curve, number])["outputs"]]
    written.append(summary.histogram_pb("sizes", np.arange(4), bucket_count=2))
    return {x.value[0].tag: tf.make_ndarray(x.value[0].tensor) for x in written}


@case
def freed_batch_size():
    rows = tf.placeholder(tf.float32, [1, 2])
    rows.__dict__["_shape_val"] = tf.TensorShape([None, 2])
    with tf.Session() as session:
        return session.run(rows * 2, {rows: [[1, 2], [3, 4]]})


if __name__ == "__main__":
    recording.main(__name__)
