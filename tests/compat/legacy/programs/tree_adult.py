"""Trains boosted trees on Adult, and prints the AUC and the time. Takes FOLDER SETTING TREES.

The setting is `whole`, `memory`, `batches` or `small`.
"""

import csv
import sys
import time

import numpy as np
import tensorflow as tf

NAMES = "age workclass fnlwgt education education_num marital occupation relationship race sex"
NAMES = [*NAMES.split(), "gain", "loss", "hours", "country"]
NUMERIC = ("age", "fnlwgt", "education_num", "gain", "loss", "hours")


def read(path, most=None):
    with open(path) as file:
        rows = [row for row in csv.reader(file, skipinitialspace=True) if len(row) == 15]
    *fields, incomes = zip(*rows[:most])
    features = {x: np.array(y, np.float32 if x in NUMERIC else str) for x, y in zip(NAMES, fields)}
    return features, np.int32([each.startswith(">") for each in incomes])


def column(name, values, setting):
    columns = tf.feature_column
    if name not in NUMERIC:
        words = columns.categorical_column_with_vocabulary_list(name, sorted(set(values)))
        return columns.indicator_column(words)
    if name in ("fnlwgt", "gain") and setting != "batches":  # 1.15 crashes on their own buckets.
        boundaries = np.unique(np.percentile(values[values > 0], np.arange(2, 100, 2)))
        return columns.bucketized_column(columns.numeric_column(name), boundaries.tolist())
    return columns.numeric_column(name)


def main(folder, setting, trees):
    table = read(folder + "/adult.data", 600 if setting == "small" else None)

    def input_fn():
        if setting == "batches":
            return tf.data.Dataset.from_tensor_slices(table).batch(4096).cache().repeat()
        return tf.data.Dataset.from_tensors(table).repeat()

    model = tf.estimator.BoostedTreesClassifier(
        [column(name, table[0][name], setting) for name in NAMES],
        n_batches_per_layer=8 if setting == "batches" else 1,
        n_trees=int(trees),
        train_in_memory=setting == "memory",
    )
    start, cpu_start = time.time(), time.process_time()
    model.train(input_fn)
    seconds, cpu_seconds = time.time() - start, time.process_time() - cpu_start
    metrics = model.evaluate(lambda: tf.data.Dataset.from_tensors(read(folder + "/adult.test")))
    print(f"AUC {metrics['auc']:.5f} in {seconds:.1f} s, {cpu_seconds:.1f} s of CPU")


if __name__ == "__main__":
    main(*sys.argv[1:])
