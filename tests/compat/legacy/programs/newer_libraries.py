"""Uses the library that the command line names, and prints the results as JSON."""

import json
import sys

import numpy as np
import tensorflow as tf

X = np.float32(np.random.RandomState(0).uniform(-1, 1, [64, 1]))
COLUMNS = [tf.feature_column.numeric_column("x")]


def input_fn():
    return tf.compat.v1.data.Dataset.from_tensors(({"x": X}, np.int32(X > 0)))


def probabilities(model):
    model.train(lambda: input_fn().repeat(), max_steps=30)
    return [float(each["probabilities"][1]) for each in model.predict(input_fn)]


def lattice():
    import tensorflow_lattice as tfl

    feature = tfl.configs.FeatureConfig("x", monotonicity=1, pwl_calibration_num_keypoints=5)
    model = tfl.estimators.CannedClassifier(
        tfl.configs.CalibratedLatticeConfig([feature]),
        COLUMNS,
        feature_analysis_input_fn=input_fn,
        optimizer=tf.keras.optimizers.legacy.Adam(0.1),
    )
    return probabilities(model)


def adanet():
    import adanet

    is_1x = tf.__version__.startswith("1.")
    head = (
        tf.contrib.estimator.binary_classification_head()
        if is_1x
        else tf.estimator.BinaryClassHead()
    )
    optimizer = tf.train.GradientDescentOptimizer if is_1x else tf.keras.optimizers.legacy.SGD

    def candidate(rate):
        return tf.estimator.LinearEstimator(head, COLUMNS, optimizer=lambda: optimizer(rate))

    pool = {"backwards": candidate(-0.1), "forwards": candidate(2.0)}
    return probabilities(adanet.AutoEnsembleEstimator(head, pool, max_iteration_steps=15))


def addons():
    import tensorflow_addons as tfa

    def model_fn(features, labels, mode):
        scores = tf.compat.v1.layers.dense(tf.reshape(features["x"], [8, 8, 1]), 2)
        crf, lengths = tf.zeros([2, 2]), tf.fill([8], 8)
        if mode == tf.estimator.ModeKeys.PREDICT:
            tags = tf.reshape(tfa.text.crf_decode(scores, crf, lengths)[0], [-1])
            return tf.estimator.EstimatorSpec(mode, {"probabilities": tf.one_hot(tags, 2)})
        likelihood, _ = tfa.text.crf_log_likelihood(
            scores, tf.reshape(labels, [8, 8]), lengths, crf
        )
        optimizer, loss = tfa.optimizers.AdamW(1e-4, 0.3), -tf.reduce_mean(likelihood)
        optimizer.iterations = tf.compat.v1.train.get_global_step()
        steps = optimizer.get_updates(loss, tf.compat.v1.trainable_variables())
        return tf.estimator.EstimatorSpec(mode, loss=loss, train_op=tf.group(steps))

    return probabilities(
        tf.estimator.Estimator(model_fn, config=tf.estimator.RunConfig(tf_random_seed=1))
    )


print(json.dumps({"x": X.ravel().tolist(), "probabilities": globals()[sys.argv[1]]()}))
