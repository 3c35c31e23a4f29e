"""Cases for `tf.contrib`'s estimator, learn and predictor. This is TensorFlow 1.x code."""

import glob
import tempfile

import numpy as np
import tensorflow as tf
from recording import case, main, numbers
from tensorflow.contrib import estimator as extras
from tensorflow.contrib import layers, learn, predictor
from tensorflow.contrib.learn.python.learn import learn_runner

X, Y = numbers("x", [4, 2]), np.int32([0, 1, 1, 0])


class NamedValues(tf.train.SessionRunHook):
    """Starts each weight at values that depend on its name, which no seed would do."""

    def begin(self):
        self.assign = [
            each.assign(numbers(each.op.name, each.shape.as_list()))
            for each in tf.trainable_variables()
        ]

    def after_create_session(self, session, coord):
        session.run(self.assign)


def input_fn():
    words = tf.constant([["a"], ["b"], ["c"], ["a"]])
    return {"x": tf.constant(X), "word": words, "key": tf.range(4)}, tf.constant(Y)


def outcome(model, metrics):
    # 1.15 and 2.15 round the area under a curve differently.
    kept = {name: x for name, x in metrics.items() if "auc" not in name}
    return kept, [name for name, _ in tf.train.list_variables(model.model_dir)]


def trained(model, data=input_fn):
    model.train(data, [NamedValues()], steps=2)
    return outcome(model, model.evaluate(data, steps=1))


def model_fn(features, labels, mode):
    optimizer = extras.clip_gradients_by_norm(tf.train.MomentumOptimizer(0.5, 0.9), 0.1)
    logits = tf.layers.dense(features["x"], 3, name="logits")
    return extras.multi_class_head(3).create_estimator_spec(
        features, mode, logits, labels, extras.TowerOptimizer(optimizer)
    )


def receiver_fn():
    inputs = {"x": tf.placeholder(tf.float32, [None, 2])}
    return tf.estimator.export.ServingInputReceiver(inputs, inputs)


@case
def towers_and_predictors():
    model = tf.estimator.Estimator(extras.replicate_model_fn(model_fn, devices=["/cpu:0"] * 2))
    found = trained(model)
    first = next(extras.forward_features(model, "key").predict(input_fn))
    export = model.export_saved_model(tempfile.mkdtemp(), receiver_fn)
    answers = [
        predictor.from_saved_model(export, "predict")({"x": X})["logits"],
        predictor.from_estimator(model, receiver_fn, "predict")({"x": X})["logits"],
    ]
    return found, first["key"], first["probabilities"], answers


@case
def heads():
    head = extras.multi_head(
        [
            extras.multi_label_head(2, name="tags"),
            extras.regression_head(name="size"),
            extras.binary_classification_head(name="flag"),
        ]
    )

    def data():
        labels = {"tags": np.int32(X > 0), "size": X[:, :1], "flag": Y[:, None]}
        return input_fn()[0], {name: tf.constant(each) for name, each in labels.items()}

    def several(features, labels, mode):
        logits, optimizer = tf.layers.dense(features["x"], 4), tf.train.AdamOptimizer(0.1)
        return head.create_estimator_spec(features, mode, logits, labels, optimizer)

    return trained(tf.estimator.Estimator(several), data)


@case
def rnn_classifier():
    words = tf.contrib.feature_column.sequence_categorical_column_with_hash_bucket("word", 5)
    return trained(
        extras.RNNClassifier([tf.feature_column.embedding_column(words, 2)], num_units=[2])
    )


def fitted(model):
    model.fit(input_fn=input_fn, steps=2, monitors=[NamedValues()])
    return outcome(model, model.evaluate(input_fn=input_fn, steps=1))


@case
def canned_models():
    word, x = layers.sparse_column_with_hash_bucket("word", 5), layers.real_valued_column("x", 2)
    wide = [word, layers.crossed_column([word, layers.bucketized_column(x, [0])], 7)]
    deep = [x, layers.embedding_column(word, 2)]
    both = learn.DNNLinearCombinedClassifier(
        linear_feature_columns=wide,
        dnn_feature_columns=deep,
        dnn_hidden_units=[2],
        fix_global_step_increment_bug=True,
    )
    found = [fitted(x) for x in (learn.DNNClassifier([2], deep), learn.LinearRegressor(wide), both)]
    return found, both.predict_proba(input_fn=input_fn, as_iterable=False)


def learn_model_fn(features, labels, mode):
    x = features["x"] if isinstance(features, dict) else features
    scores = layers.fully_connected(x, 1, None, weights_initializer=tf.ones_initializer())[:, 0]
    if mode == learn.ModeKeys.INFER:
        return learn.ModelFnOps(mode, {"y": scores})
    loss = tf.losses.mean_squared_error(labels, scores)
    step = layers.optimize_loss(loss, tf.train.get_global_step(), 0.1, "Adagrad")
    return learn.ModelFnOps(mode, {"y": scores}, loss, step)


@case
def scikit_learn_style():
    model = learn.SKCompat(learn.Estimator(learn_model_fn)).fit(X, np.float32(Y), steps=3)
    vocabulary = learn.preprocessing.VocabularyProcessor(3)
    return model.predict(X)["y"], list(vocabulary.fit_transform(["a b", "b c d e"]))


@case
def experiments():
    def serving_fn():
        inputs = receiver_fn().features
        return learn.InputFnOps(inputs, None, inputs)

    def error(predictions, labels):
        return tf.metrics.mean_absolute_error(tf.to_float(labels), predictions)

    def experiment_fn(run_config, hparams):
        old = hparams.kind == "learn"
        model = (learn.Estimator if old else tf.estimator.Estimator)(
            learn_model_fn if old else model_fn, config=run_config
        )
        strategy = learn.make_export_strategy(serving_fn if old else receiver_fn)
        return learn.Experiment(
            model,
            input_fn,
            input_fn,
            eval_metrics={"error": learn.MetricSpec(error, "y")} if old else None,
            train_steps=2,
            eval_steps=1,
            train_monitors=[NamedValues()],
            export_strategies=[strategy],
        )

    found = []
    for kind in ("learn", "core"):
        config = learn.RunConfig(model_dir=tempfile.mkdtemp(), save_checkpoints_steps=1)
        hparams = tf.contrib.training.HParams(kind=kind)
        metrics, _ = learn_runner.run(experiment_fn, None, "train_and_evaluate", config, hparams)
        found += [metrics, len(glob.glob(config.model_dir + "/export/*/*/saved_model.pb"))]
    return found


if __name__ == "__main__":
    main(__name__)
