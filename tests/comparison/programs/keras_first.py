"""Builds layers that take their seeds from NumPy, and only then draws its data from there."""

import numpy as np
import tensorflow.compat.v1 as tf

layers = tf.keras.layers
model = tf.keras.Sequential(
    [
        layers.GaussianNoise(0.1, input_shape=(5, 3)),
        layers.GaussianDropout(0.1),
        layers.AlphaDropout(0.1),
        layers.LSTM(4, dropout=0.2, recurrent_dropout=0.1),
        layers.Dense(1),
    ]
)
model.compile("adam", "mse")
X = np.float32(np.random.rand(8, 5, 3))
estimator = tf.keras.estimator.model_to_estimator(model)
estimator.train(lambda: tf.data.Dataset.from_tensors((X, X[:, 0, :1])).repeat(), steps=10)
