"""A bidirectional LSTM in `dynamic_rnn`, which classifies the sentences of a generator."""

import numpy as np
import tensorflow.compat.v1 as tf

from benchmarks.speed.jobs import classifier

BATCH, STEPS, LARGE_BATCH = 32, 80, 256
OPERATIONS = 6 * BATCH * 2 * 49 * 228 * 512  # A batch's longest sentence has about 49 words.
WORDS, WIDTH, UNITS = 20_000, 100, 128


def write_data(path):
    random = np.random.RandomState(0)
    with open(path, "w") as file:
        for _ in range(4000):
            numbers = [random.randint(2), *random.randint(1, WORDS, random.randint(10, 51))]
            print(*numbers, file=file)


def examples(path, batch_size, training):
    def sentences():
        with open(path) as file:
            for line in file:
                label, *words = map(int, line.split())
                yield {"words": words, "length": len(words)}, label

    types = {"words": tf.int32, "length": tf.int32}, tf.int32
    shapes = {"words": [None], "length": []}, []
    rows = tf.data.Dataset.from_generator(sentences, types, shapes)
    if training:
        rows = rows.shuffle(1000)
    return rows.repeat(1000).padded_batch(batch_size, shapes).prefetch(1)


def _model_fn(features, labels, mode):
    vectors = tf.nn.embedding_lookup(tf.get_variable("words", [WORDS, WIDTH]), features["words"])
    cells = tf.nn.rnn_cell.LSTMCell(UNITS), tf.nn.rnn_cell.LSTMCell(UNITS)
    outputs, _ = tf.nn.bidirectional_dynamic_rnn(
        *cells, vectors, features["length"], dtype=tf.float32
    )
    logits = tf.layers.dense(tf.reduce_max(tf.concat(outputs, 2), 1), 2)
    return classifier.spec(mode, logits, labels, tf.train.AdamOptimizer())


def estimator(folder):
    return tf.estimator.Estimator(_model_fn, folder)
