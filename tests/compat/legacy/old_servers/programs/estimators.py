"""Trains and exports Estimators."""

import os

import numpy as np
import tensorflow as tf
from exporting import case, examples, export_estimator, main

fc = tf.feature_column
receivers = tf.estimator.export
ROWS = examples(
    age=[[23.0], [51.0], []],
    size=[[1.0, 2.0], [0.5, 0.1], [3.0, 1.0]],
    color=[[b"red", b"blue"], [], [b"pink"]],
    weight=[[0.5, 2.0], [], [1.0]],
    word=[[b"b"], [b"a", b"z"], [b"c"]],
    item=[[3], [0, 1], [2]],
    user=[[1001], [7], []],
)


def columns():
    """Returns categorical and dense columns of each kind."""
    with open("words.txt", "w") as file:
        file.write("a\nb\nc\n")
    age = fc.numeric_column("age", default_value=30.0, normalizer_fn=lambda x: x / 50)
    color = fc.categorical_column_with_vocabulary_list("color", ["red", "blue"], num_oov_buckets=1)
    word = fc.categorical_column_with_vocabulary_file("word", "words.txt", num_oov_buckets=2)
    item = fc.categorical_column_with_identity("item", 4)
    user = fc.categorical_column_with_hash_bucket("user", 4, tf.int64)
    ages = fc.bucketized_column(age, [0.5, 0.9])
    crossed = fc.crossed_column([ages, color, "word"], 11)
    weighted = fc.weighted_categorical_column(color, "weight")
    dense = [age, ages, fc.numeric_column("size", [2]), fc.indicator_column(weighted)]
    dense += [fc.embedding_column(word, 2, "sqrtn", max_norm=0.5), fc.embedding_column(weighted, 2)]
    dense += fc.shared_embedding_columns([user, user._replace(key="item")], 2)
    return [word, item, user, crossed, weighted], dense


def train_and_export(name, estimator, used, labels=(0, 1, 1)):
    spec = fc.make_parse_example_spec(used)
    estimator.train(lambda: (tf.parse_example(ROWS, spec), tf.constant(labels)), steps=2)
    receiver_fn = receivers.build_parsing_serving_input_receiver_fn(spec)
    export_estimator(name, estimator, receiver_fn, {"examples": ROWS})


@case
def combined():
    wide, deep = columns()
    estimator = tf.estimator.DNNLinearCombinedClassifier(
        "combined_run", wide, "Ftrl", deep, "Adam", [3], batch_norm=True
    )
    train_and_export("combined", estimator, wide + deep)
    os.remove("words.txt")


@case
def canned():
    wide, deep = columns()
    names = {"n_classes": 3, "label_vocabulary": ["x", "y", "z"]}
    halves = tf.fixed_size_partitioner(2)
    classifiers = {
        "baseline_classifier": tf.estimator.BaselineClassifier(**names),
        "linear_classifier": tf.estimator.LinearClassifier(wide, **names),
        "dnn_classifier": tf.estimator.DNNClassifier([3], deep, dropout=0.1, **names),
    }
    for name, estimator in classifiers.items():
        train_and_export(name, estimator, wide + deep, ["x", "z", "y"])
    regressors = {
        "baseline_regressor": tf.estimator.BaselineRegressor(),
        "linear_regressor": tf.estimator.LinearRegressor(wide, partitioner=halves),
        "dnn_regressor": tf.estimator.DNNRegressor([3], deep),
        "combined_regressor": tf.estimator.DNNLinearCombinedRegressor(
            None, wide, dnn_feature_columns=deep, dnn_hidden_units=[3]
        ),
    }
    for name, estimator in regressors.items():
        train_and_export(name, estimator, wide + deep)
    head = tf.contrib.estimator.multi_label_head(2)
    estimator = tf.estimator.DNNEstimator(head, [3], deep)
    train_and_export("multi_label", estimator, deep, [[0, 1], [1, 1], [0, 0]])


@case
def recurrent():
    words = fc.sequence_categorical_column_with_hash_bucket("word", 5)
    used = [
        fc.embedding_column(words, 2),
        tf.contrib.feature_column.sequence_numeric_column("size"),
    ]
    for name, column in zip(["rnn_words", "rnn_numbers"], used):
        estimator = tf.contrib.estimator.RNNClassifier([column], num_units=[3], cell_type="lstm")
        train_and_export(name, estimator, [column])


@case
def keras():
    layers = tf.keras.layers
    image, ids = layers.Input([6, 6, 1], name="image"), layers.Input([4], None, "ids", "int32")
    seen = layers.MaxPool2D()(layers.BatchNormalization()(layers.SeparableConv2D(2, 3)(image)))
    read = layers.Embedding(5, 3, mask_zero=True)(ids)
    read = layers.GRU(2)(layers.Bidirectional(layers.LSTM(2, return_sequences=True))(read))
    joined = layers.Concatenate()([layers.Flatten()(seen), layers.LayerNormalization()(read)])
    model = tf.keras.Model([image, ids], layers.Dense(3, "softmax")(layers.Dropout(0.1)(joined)))
    model.compile("adam", "sparse_categorical_crossentropy")
    estimator = tf.keras.estimator.model_to_estimator(model)
    feeds = {"image": np.float32(np.random.rand(2, 6, 6, 1)), "ids": [[1, 2, 0, 0], [4, 3, 2, 1]]}
    estimator.train(lambda: tf.data.Dataset.from_tensors((feeds, [0, 2])), steps=1)
    receiver_fn = receivers.build_raw_serving_input_receiver_fn({"image": image, "ids": ids})
    export_estimator("keras", estimator, receiver_fn, feeds, "serving_default")


def tpu_estimator(model_fn, **options):
    config = tf.estimator.tpu.RunConfig()
    return tf.estimator.tpu.TPUEstimator(
        model_fn, None, config, {}, False, 2, predict_batch_size=2, **options
    )


@case
def tpu():
    def model_fn(features, labels, mode, params):
        y = tf.layers.dense(features["x"], 2, use_bias=False)
        if mode == "infer":
            return tf.estimator.tpu.TPUEstimatorSpec(mode, {"y": y})
        loss = tf.reduce_sum(y)
        step = tf.train.AdamOptimizer().minimize(loss, tf.train.get_global_step())
        return tf.estimator.tpu.TPUEstimatorSpec(mode, loss=loss, train_op=step)

    feeds = {"x": [[1.0, 2.0], [3.0, 4.0]]}
    estimator = tpu_estimator(model_fn, export_to_tpu=True)
    estimator.train(lambda params: ({"x": tf.constant(feeds["x"])}, None), steps=1)
    inputs = {"x": tf.placeholder(tf.float32, [None, 2])}
    receiver_fn = receivers.build_raw_serving_input_receiver_fn(inputs)
    export_estimator("tpu", estimator, receiver_fn, feeds, "serving_default")


@case
def bert():
    from bert import modeling, run_classifier

    config = modeling.BertConfig(13, 8, 2, 2, 16, initializer_range=0.3)
    model_fn = run_classifier.model_fn_builder(config, 2, None, 0.01, 2, 0, False, False)
    rows = examples(
        input_ids=[[2, 7, 9, 3], [2, 5, 3, 0]],
        input_mask=[[1, 1, 1, 1], [1, 1, 1, 0]],
        segment_ids=[[0, 0, 1, 1], [0, 0, 0, 0]],
    )
    spec = dict.fromkeys(["input_ids", "input_mask", "segment_ids"], tf.FixedLenFeature(4, "int64"))
    spec["label_ids"] = tf.FixedLenFeature([], tf.int64, 0)
    estimator = tpu_estimator(model_fn, export_to_tpu=False)
    estimator.train(lambda params: (tf.parse_example(rows, spec), None), steps=2)
    receiver_fn = receivers.build_parsing_serving_input_receiver_fn(spec)
    export_estimator("bert", estimator, receiver_fn, {"examples": rows}, "serving_default")


if __name__ == "__main__":
    main()
