"""Trains tensorflow-ranking's DNN estimator, and prints its NDCG and its scores as JSON."""

import json

import numpy as np
import tensorflow as tf
import tensorflow_ranking as tfr

X = np.random.default_rng(0).normal(size=(64, 5, 2)).astype("f")
RELEVANCE = np.float32(X[..., 0] > 0.5)


tf.keras.utils.set_random_seed(0)


def input_fn():
    tf.random.set_seed(0)  # Of the Estimator's graph.
    return tf.data.Dataset.from_tensor_slices(({"x": X}, RELEVANCE)).batch(64)


ranker = tfr.estimator.make_dnn_ranking_estimator(
    example_feature_columns={"x": tf.feature_column.numeric_column("x", [2])},
    hidden_units=["8"],
    learning_rate=0.2,
    loss="softmax_loss",
    listwise_inference=True,
    model_dir="ranker",
)
ranker.train(lambda: input_fn().repeat(), steps=100)
print(
    json.dumps(
        {
            "ndcg": float(ranker.evaluate(input_fn)["metric/ndcg"]),
            "scores": np.array(list(ranker.predict(input_fn))).tolist(),
            "relevance": RELEVANCE.tolist(),
        }
    )
)
