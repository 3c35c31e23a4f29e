"""Cases for `tf.contrib`'s profilers, callbacks, steps and savers. This is 1.x code."""

import os
import sqlite3
import tempfile

import numpy as np
import tensorflow as tf
from recording import case, constant, main, numbers
from tensorflow.contrib import autograph, distribute, stat_summarizer, summary
from tensorflow.contrib.data.python.ops import threadpool
from tensorflow.python.eager import context

tfe = tf.contrib.eager


@case
def eager_callbacks():
    seen, errors = [], []
    with context.eager_mode():
        one, zero = tf.constant(1.0), tf.constant(0.0)
        tfe.add_execution_callback(lambda op, _, __, outputs, ___: seen.append((op, outputs[0])))
        tf.negative(one)
        with tf.Graph().as_default():
            tf.square(tf.placeholder(tf.float32))
        tfe.clear_execution_callbacks()
        tf.negative(zero)
        with tfe.errstate(inf_or_nan=tfe.ExecutionCallback.RAISE):
            for top, bottom in ([one, one], [one, zero], [zero, zero]):
                try:
                    tf.realdiv(top, bottom)
                except Exception as error:
                    errors.append(str(error))
        tfe.add_execution_callback(tfe.nan_callback)
        unchecked = str(tf.realdiv(one, zero).numpy())
        tfe.clear_execution_callbacks()
    return [(op, value.numpy()) for op, value in seen], errors, unchecked


@case
def profile_context():
    folder = tempfile.mkdtemp()
    x = tf.Variable(constant(3, 3))
    product = tf.matmul(x, x)
    options = tf.profiler.ProfileOptionBuilder
    options = options(options.float_operation()).with_empty_output().build()
    with tf.contrib.tfprof.ProfileContext(folder, trace_steps=[1], dump_steps=[2]) as profiling:
        profiling.add_auto_profiling("op", options, [2])
        with tf.Session() as session:
            session.run(x.initializer)
            results = [session.run(product) for _ in range(3)]
        operations = profiling.get_profiles("op")[2].total_float_ops
    return os.listdir(folder), operations, results[-1]


@case
def step_statistics():
    x = tf.placeholder(tf.float32, [2, 2])
    product, metadata = tf.matmul(x, x, name="product"), tf.RunMetadata()
    options = tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE)
    tf.Session().run(product, {x: np.eye(2)}, options, metadata)
    summarizer = stat_summarizer.NewStatSummarizer(b"")
    summarizer.ProcessStepStatsStr(metadata.step_stats.SerializeToString())
    report = summarizer.GetOutputString()
    stat_summarizer.DeleteStatSummarizer(summarizer)
    trace = tf.contrib.tpu.profiler.Trace(trace_events=[{"name": "a", "duration_ps": 5}])
    return [word in report for word in ("product", "MatMul", "Conv")], list(
        trace.SerializeToString()
    )


@case
def summaries_in_a_database():
    path = os.path.join(tempfile.mkdtemp(), "summaries.sqlite")
    writer = summary.create_db_writer(path, "experiment", "run", "user")
    with writer.as_default(), summary.always_record_summaries():
        write = summary.scalar("loss", 0.25, step=3)
    with tf.Session() as session:
        for op in (summary.summary_writer_initializer_op(), write, writer.flush()):
            session.run(op)
    query = "select run_name, tag_name, step, hex(data) from Runs, Tags, Tensors where step = 3"
    return sqlite3.connect(path).execute(query).fetchall()


@case
def keras_export():
    folder = os.path.join(tempfile.mkdtemp(), "export")
    model = tf.keras.Sequential([tf.keras.layers.Dense(2, input_shape=[3])])
    model.set_weights([numbers("kernel", [3, 2]), numbers("bias", [2])])
    tf.contrib.saved_model.save_keras_model(model, folder)
    loaded = tf.contrib.saved_model.load_keras_model(folder)
    return sorted(os.listdir(folder)), loaded.predict(numbers("x", [2, 3]))


@case
def monitored_steps():
    strategy = distribute.OneDeviceStrategy("/cpu:0")
    with strategy.scope():
        weight = tf.get_variable("weight", initializer=1.0, use_resource=True)
        step = distribute.StandardSingleLossStep(
            lambda: tf.data.Dataset.from_tensors([3.0]).repeat(),
            lambda _, x: tf.reduce_sum(tf.square(weight - x)),
            tf.train.GradientDescentOptimizer(0.1),
            strategy,
        )
        with tf.Session() as session:
            distribute.Monitor(step, session).run_steps(3)
            return session.run(weight)


@case
def all_reduce():
    devices = ["/job:localhost/replica:0/task:0/device:CPU:" + index for index in "01"]
    reduction = distribute.MultiWorkerAllReduce(["/job:localhost/replica:0/task:0"], 0)
    strategy = distribute.MirroredStrategy(devices, cross_device_ops=reduction)
    with strategy.scope():
        ids = strategy.experimental_run_v2(
            lambda: tf.to_float(distribute.get_replica_context().replica_id_in_sync_group) + 2
        )
        total = strategy.reduce("SUM", ids, None)
    return tf.Session(config=tf.ConfigProto(device_count={"CPU": 2})).run(total)


def magnitude(x):
    if x < 0:
        x = -x
    return x


@case
def converted_call():
    options = autograph.ConversionOptions(user_requested=True, optional_features=None)
    return tf.Session().run(autograph.converted_call(magnitude, options, (tf.constant(-2),), {}))


@case
def arguments_that_only_contrib_had():
    path, framework, lookup = tempfile.mkdtemp(), tf.contrib.framework, tf.contrib.lookup
    entries = lookup.KeyValueTensorInitializer(["a"], [7])
    tables = [lookup.HashTable(entries, -1, shared_name="one") for _ in range(2)]
    weight = tf.get_variable("weight", initializer=constant(2))
    rate, _ = tf.contrib.opt.LARSOptimizer(0.1).compute_lr(constant(2) + 1, weight)
    unknown = tf.contrib.data.assert_element_shape(tf.TensorShape(None))
    shape = tf.data.Dataset.from_tensors([1, 2]).apply(unknown).output_shapes.as_list()
    with tf.Session() as session:
        session.run([weight.initializer, tables[0].init])
        tf.train.Saver().save(session, path + "/model")
        found = session.run([tables[1].lookup(tf.constant(["a", "b"])), rate])
    stored = framework.load_variable(checkpoint_dir=path, name="weight")
    return found, shape, stored, framework.list_variables(checkpoint_dir=path)


@case
def small_data_sets():
    datasets = tf.contrib.learn.datasets
    every = (datasets.load_dataset("iris"), datasets.base.load_boston())
    return [(each.data.shape, each.data[-1], each.target[-1]) for each in every]


@case
def private_threads():
    squares = tf.data.Dataset.range(4).map(tf.square, 2).batch(4)
    squares = threadpool.override_threadpool(squares, threadpool.PrivateThreadPool(2, "own"))
    iterator = tf.data.make_initializable_iterator(squares)
    with tf.Session() as session:
        session.run(iterator.initializer)
        return session.run(iterator.get_next())


if __name__ == "__main__":
    main(__name__)
