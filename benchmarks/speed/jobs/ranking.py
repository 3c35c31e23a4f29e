"""TF-Ranking's own DNN ranker, on lists of 50 documents. No rewrite was tuned to it."""

import numpy as np
import tensorflow.compat.v1 as tf

BATCH, STEPS, LARGE_BATCH = 32, 200, 256
DOCUMENTS, FEATURES = 50, 46
OPERATIONS = 6 * BATCH * DOCUMENTS * (FEATURES * 256 + 256 * 128 + 128 * 64)


def write_data(path):
    with open(path, "wb") as file:
        np.save(file, np.random.RandomState(0).rand(512, DOCUMENTS, FEATURES + 1).astype("f"))


def examples(path, batch_size, training):
    lists = np.load(path)
    features = {f"f{index}": lists[..., index, None] for index in range(FEATURES)}
    rows = tf.data.Dataset.from_tensor_slices((features, np.floor(3 * lists[..., -1])))
    if training:
        rows = rows.shuffle(512)
    return rows.repeat(1000).batch(batch_size)


def estimator(folder):
    import tensorflow_ranking as tfr

    columns = {f"f{x}": tf.feature_column.numeric_column(f"f{x}") for x in range(FEATURES)}
    return tfr.estimator.make_dnn_ranking_estimator(
        columns, ["256", "128", "64"], listwise_inference=True, dropout=0.1, model_dir=folder
    )
