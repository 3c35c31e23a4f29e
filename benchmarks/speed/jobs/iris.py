"""A small canned DNNClassifier on `numpy_input_fn`, as in the first tutorial."""

import numpy as np
import tensorflow.compat.v1 as tf

BATCH, STEPS, LARGE_BATCH = 32, 3000, 1024
OPERATIONS = 6 * BATCH * (4 * 10 + 10 * 20 + 20 * 10 + 10 * 3)


def write_data(path):
    with open(path, "wb") as file:
        np.save(file, np.random.RandomState(0).rand(150, 4).astype("f"))


def examples(path, batch_size, training):
    sizes = np.load(path)
    make = tf.estimator.inputs.numpy_input_fn
    return make({"x": sizes}, np.arange(150) % 3, batch_size, num_epochs=None, shuffle=training)()


def estimator(folder):
    columns = [tf.feature_column.numeric_column("x", 4)]
    return tf.estimator.DNNClassifier([10, 20, 10], columns, folder, n_classes=3)
