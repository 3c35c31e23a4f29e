"""Trains boosted trees on a small table, and records the trees and what they predict."""

import tempfile

import numpy as np
import recording
import tensorflow as tf
from recording import case

columns = tf.feature_column
ROWS = 240


def table():
    state = np.random.RandomState(0)
    features = {
        "age": np.float32(state.randint(4, 16, ROWS) * 5),
        "place": np.float32(state.randint(-4, 5, [ROWS, 2]) / 2),
        "colour": state.choice(["red", "green", "blue"], ROWS),
        "weight": np.float32(state.randint(1, 4, ROWS)),
    }
    amount = features["age"] / 20 + np.sin(2 * features["place"][:, 0])
    amount += (features["colour"] == "red") + state.normal(0, 0.3, ROWS)
    return features, np.float32(amount)


FEATURES, AMOUNTS = table()
CLASSES = np.int32(AMOUNTS > 2.8)
# Blue has no column. Its split would tie with green's, and the last bit of `exp` would decide.
COLOUR = columns.categorical_column_with_vocabulary_list("colour", ["red", "green"])
BUCKETS = [
    columns.bucketized_column(columns.numeric_column("age"), [25, 35, 45, 55, 65]),
    columns.indicator_column(COLOUR),
]
NUMBERS = [columns.numeric_column("age"), columns.numeric_column("place", [2]), BUCKETS[1]]
SMALL = {"n_trees": 3, "max_depth": 3, "learning_rate": 0.5, "quantile_sketch_epsilon": 0.0625}


def batches(labels, size=ROWS):
    return lambda: tf.data.Dataset.from_tensor_slices((FEATURES, labels)).batch(size).repeat()


def whole_table(labels):
    return lambda: tf.data.Dataset.from_tensors((FEATURES, labels))


def first_rows():
    return tf.data.Dataset.from_tensor_slices(FEATURES).take(4).batch(3)


def outcome(model):
    """Returns all that the last checkpoint holds, and some predictions."""
    # A stock TensorFlow 2, which also imports this file, lacks it.
    from tensorflow.core.kernels.boosted_trees import boosted_trees_pb2

    stored = {name: model.get_variable_value(name) for name in model.get_variable_names()}
    ensemble = boosted_trees_pb2.TreeEnsemble.FromString(stored.pop("boosted_trees:0_serialized"))
    progress = ensemble.growing_metadata
    return {
        "stored": {x: y if np.size(y) < 30 else np.shape(y) for x, y in stored.items()},
        "trees": [[node_as_list(node) for node in tree.nodes] for tree in ensemble.trees],
        "attempts": [progress.num_trees_attempted, progress.num_layers_attempted],
        "predictions": list(model.predict(first_rows)),
    }


def node_as_list(node):
    if node.HasField("leaf"):
        return [node.leaf.scalar]
    split = node.bucketized_split
    return [split.feature_id, split.threshold, split.left_id, split.right_id, node.metadata.gain]


@case
def classifier():
    model = tf.estimator.BoostedTreesClassifier(
        NUMBERS, 2, center_bias=True, l2_regularization=0.01, **SMALL
    )

    def wider_at_first():
        # With more distinct values than buckets, 1.15 makes a bucket too many, and crashes if a
        # row in it reaches a tree's last node. So only the boundaries are learnt from such values.
        wide = {**FEATURES, "age": np.float32(np.random.RandomState(1).uniform(0, 150, ROWS))}
        start = tf.data.Dataset.from_tensor_slices((wide, CLASSES)).batch(ROWS // 2)
        return start.concatenate(batches(CLASSES, ROWS // 2)())

    model.train(wider_at_first, max_steps=12)
    model.train(batches(CLASSES, ROWS // 2))  # It resumes, and stops by itself.
    explained = model.experimental_predict_with_explanations(first_rows)
    return {
        **outcome(model),
        "metrics": model.evaluate(batches(CLASSES), steps=1),
        "importances": model.experimental_feature_importances(normalize=True),
        "explanations": [[each["bias"], each["dfc"]] for each in explained],
    }


@case
def regressor_in_memory():
    model = tf.contrib.estimator.boosted_trees_regressor_train_in_memory(
        whole_table(AMOUNTS), BUCKETS, tree_complexity=0.02, pruning_mode="post", **SMALL
    )
    return outcome(model)


@case
def classifier_in_memory():
    model = tf.contrib.estimator.boosted_trees_classifier_train_in_memory(
        whole_table(CLASSES), NUMBERS, center_bias=True, l2_regularization=0.01, **SMALL
    )
    return outcome(model)


@case
def weighted_regressor():
    model = tf.estimator.BoostedTreesRegressor(
        NUMBERS,
        3,
        weight_column="weight",
        l1_regularization=0.02,
        l2_regularization=0.1,
        min_node_weight=0.5,
        tree_complexity=0.01,
        pruning_mode="pre",
        **SMALL,
    )
    return outcome(model.train(batches(AMOUNTS, ROWS // 3)))


@case
def classes_by_name():
    model = tf.estimator.BoostedTreesClassifier(
        BUCKETS, 1, label_vocabulary=["no", "yes"], l2_regularization=0.01, **SMALL
    )
    return outcome(model.train(batches(np.array(["no", "yes"])[CLASSES])))


@case
def any_head():
    head = tf.contrib.estimator.poisson_regression_head()
    model = tf.estimator.BoostedTreesEstimator(BUCKETS, 1, head, tempfile.mkdtemp(), **SMALL)
    return outcome(model.train(batches(np.abs(AMOUNTS).round())))


if __name__ == "__main__":
    recording.main(__name__)
