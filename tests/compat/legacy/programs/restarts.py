"""Restarts of a 1.x job, and other places where Estimator has changed. Prints its findings."""

import glob
import json
import os
import sys

import tensorflow as tf

findings = {}


def job(folder, losses):
    """Trains one step for each loss, which is that step's weight. Returns the exported ones."""

    def model_fn(features, mode):
        w, step = tf.get_variable("w", initializer=99.0), tf.train.get_global_step()
        update = w.assign(tf.gather(losses, tf.minimum(step, len(losses) - 1)))
        with tf.control_dependencies([update]):
            train_op = step.assign_add(1)
        return tf.estimator.EstimatorSpec(mode, {"y": features["x"] * w}, tf.identity(w), train_op)

    receiver_fn = tf.estimator.export.build_raw_serving_input_receiver_fn({"x": tf.ones([1])})
    best = tf.estimator.BestExporter("best", receiver_fn, exports_to_keep=1)
    estimator = tf.estimator.Estimator(
        model_fn, folder, tf.estimator.RunConfig(save_checkpoints_steps=1)
    )
    if len(sys.argv) > 1:
        return estimator
    tf.estimator.train_and_evaluate(
        estimator,
        tf.estimator.TrainSpec(ones, len(losses)),
        tf.estimator.EvalSpec(ones, 1, exporters=best, throttle_secs=0),
    )
    base = os.path.join(folder, "export/best")
    return [weight_in(os.path.join(base, x, "variables/variables")) for x in os.listdir(base)]


def ones():
    return {"x": tf.ones([1])}


def weight_in(path):
    return float(tf.train.load_variable(path, "w"))


def two_specs(features, mode, params):
    def spec(value):
        metrics = (lambda x: {"value": tf.metrics.mean(x)}, [tf.constant([value])])
        return tf.contrib.tpu.TPUEstimatorSpec(mode, loss=tf.zeros([]), eval_metrics=metrics)

    return [spec(1.0), spec(2.0)][0]


def stopped_early():
    def model_fn(features, mode):
        step = tf.train.get_global_step()
        loss = tf.get_variable("w", []) * tf.reduce_sum(features)
        train_op = tf.train.GradientDescentOptimizer(0.1).minimize(loss, step)
        return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=train_op)

    config = tf.estimator.RunConfig(train_distribute=tf.distribute.MirroredStrategy(["/cpu:0"]))
    estimator = tf.estimator.Estimator(model_fn, "mirrored", config)
    hook = tf.estimator.experimental.make_early_stopping_hook(estimator, lambda: True)
    estimator.train(lambda: tf.data.Dataset.from_tensors([1.0]).repeat(), [hook], max_steps=50)
    return int(estimator.get_variable_value("global_step"))


def with_a_positional_combiner():
    """Returns whether it has batch norm, and the prediction for two ids whose weights are 1."""
    ids = tf.feature_column.categorical_column_with_identity("ids", 2)
    deep = [tf.feature_column.indicator_column(ids)]
    arguments = [[ids], "Ftrl", deep, "Adagrad", [1], tf.zeros_like, None, None, None, "mean"]
    head = tf.estimator.RegressionHead()
    estimator = tf.estimator.DNNLinearCombinedEstimator(head, "combined", *arguments)
    with tf.Graph().as_default(), tf.Session() as session:
        tf.train.create_global_step()
        spec = estimator.model_fn({"ids": tf.constant([[0, 1]])}, None, "infer", estimator.config)
        session.run(tf.global_variables_initializer())
        session.run([x.assign(tf.ones_like(x)) for x in tf.global_variables("linear.*/ids/")])
        has_batch_norm = any("batchnorm" in x.name for x in tf.global_variables())
        return [has_batch_norm, session.run(spec.predictions)["predictions"].item()]


def saved_on_a_tpu():
    """Returns the steps that TPUEstimator saves, and those that the model_fn's own hook does."""

    def model_fn(features, params):
        loss = tf.get_variable("w", []) * tf.reduce_sum(features)
        optimizer = tf.tpu.CrossShardOptimizer(tf.train.GradientDescentOptimizer(0.1))
        train_op = optimizer.minimize(loss, tf.train.get_global_step())
        hooks = [tf.contrib.tpu.AsyncCheckpointSaverHook("own", save_steps=4)]
        return tf.contrib.tpu.TPUEstimatorSpec("train", None, loss, train_op, training_hooks=hooks)

    def input_fn(params):
        return tf.data.Dataset.from_tensors([1.0]).repeat()

    config = tf.contrib.tpu.RunConfig(
        master="virtual://1", model_dir="tpu", save_checkpoints_steps=2, keep_checkpoint_max=9
    )
    tf.contrib.tpu.TPUEstimator(model_fn, config=config, train_batch_size=1).train(
        input_fn, steps=6
    )
    return [sorted(x[-7] for x in glob.glob(f"{folder}/*.index")) for folder in ("tpu", "own")]


def restored_from_underscores():
    """Returns a column's weight, from a checkpoint that spells its feature as TensorFlow 2 does."""
    with tf.Graph().as_default(), tf.Session() as session:
        session.run(
            tf.Variable([[7.0]], name="dense_features/a_b_embedding/embedding_weights").initializer
        )
        path = tf.train.Saver().save(session, "underscores/model")
    with tf.Graph().as_default(), tf.Session() as session:
        ids = tf.feature_column.categorical_column_with_identity("a/b", 1)
        layer = tf.keras.layers.DenseFeatures([tf.feature_column.embedding_column(ids, 1)])
        output = layer({"a/b": tf.constant([0])})
        tf.train.Saver().restore(session, path)
        return session.run(output).item()


if len(sys.argv) > 1:
    damaged = job(sys.argv[1], [4.0, 2.0, 3.0, 1.0])
    findings["predicted"] = float(next(damaged.predict(ones))["y"])
    findings["evaluated"] = int(damaged.evaluate(ones, 1)["global_step"])
    findings["resumed"] = int(damaged.train(ones, steps=1).get_variable_value("global_step"))
else:
    findings["best"] = [job("run", [4.0, 2.0, 3.0, 1.0][:count]) for count in (2, 3, 4)]
    config = tf.contrib.tpu.RunConfig(model_dir="specs")
    on_cpu = tf.contrib.tpu.TPUEstimator(two_specs, config=config, use_tpu=False)
    findings["metric"] = float(on_cpu.evaluate(lambda params: tf.ones([1]), 1)["value"])
    findings["stopped"] = stopped_early()
    findings["combined"] = with_a_positional_combiner()
    findings["saved"] = saved_on_a_tpu()
    findings["underscores"] = restored_from_underscores()
print(json.dumps(findings))
