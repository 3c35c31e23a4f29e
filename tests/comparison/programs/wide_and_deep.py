"""A canned model on shuffled records with text and sparse features, with dropout and no seed."""

import sys

import numpy as np
import tensorflow.compat.v1 as tf

columns = tf.feature_column
WORDS = ["red", "green", "blue", "grün", "x\0"]


def example(random):
    def text(count):
        words = [WORDS[x].encode() for x in random.randint(len(WORDS), size=count)]
        return tf.train.Feature(bytes_list=tf.train.BytesList(value=words))

    def number(value):
        return tf.train.Feature(float_list=tf.train.FloatList(value=[value]))

    age = random.normal()
    features = {"town": text(1), "tags": text(random.randint(4)), "age": number(age)}
    features["label"] = number(age > 0)
    return tf.train.Example(features=tf.train.Features(feature=features)).SerializeToString()


town = columns.categorical_column_with_vocabulary_list("town", WORDS)
tags = columns.categorical_column_with_hash_bucket("tags", 16)
age = columns.numeric_column("age")
wide = [town, columns.crossed_column(["tags", columns.bucketized_column(age, [0.0])], 32)]
deep = [age, columns.embedding_column(tags, 4), columns.indicator_column(town)]
records = [example(np.random) for _ in range(60)]


def batches(is_training):
    spec = columns.make_parse_example_spec([*wide, *deep, columns.numeric_column("label")])

    def parse(serialized):
        features = tf.io.parse_example(serialized, spec)
        return features, features.pop("label")

    dataset = tf.data.Dataset.from_tensor_slices(records)
    return (dataset.shuffle(60).repeat() if is_training else dataset).batch(16).map(parse)


model = tf.estimator.DNNLinearCombinedClassifier(
    "model", wide, dnn_feature_columns=deep, dnn_hidden_units=[8, 4], dnn_dropout=0.3
)
receiver = tf.estimator.export.build_parsing_serving_input_receiver_fn(
    columns.make_parse_example_spec([*wide, *deep])
)
tf.estimator.train_and_evaluate(
    model,
    tf.estimator.TrainSpec(
        lambda: batches(True), max_steps=1200 if "--further" in sys.argv else 12
    ),
    tf.estimator.EvalSpec(
        lambda: batches(False), exporters=tf.estimator.FinalExporter("last", receiver)
    ),
)
