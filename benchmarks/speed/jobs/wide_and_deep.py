"""The canned wide-and-deep classifier, on a census-like CSV file that is parsed row by row."""

import numpy as np
import tensorflow.compat.v1 as tf

BATCH, STEPS, LARGE_BATCH = 128, 1500, 2048
OPERATIONS = 6 * BATCH * (59 * 100 + 100 * 75 + 75 * 50 + 50 * 25)
NUMBERS = ("age", "years", "gain", "loss", "hours")
WORDS = {"work": 9, "school": 16, "marriage": 7, "job": 15, "family": 6, "group": 5, "land": 42}


def write_data(path):
    random, rows = np.random.RandomState(0), 30_000
    columns = [random.randint(17, 90, rows).astype(str) for _ in NUMBERS]
    for name, count in WORDS.items():
        columns.append(np.char.add(name, random.randint(0, count, rows).astype(str)))
    columns.append(random.choice([">50K", "<=50K"], rows))
    np.savetxt(path, np.stack(columns, 1), "%s", ",")


def examples(path, batch_size, training):
    def parse(line):
        defaults = [[0]] * len(NUMBERS) + [[""]] * (len(WORDS) + 1)
        *values, income = tf.decode_csv(line, defaults)
        return dict(zip([*NUMBERS, *WORDS], values)), tf.equal(income, ">50K")

    rows = tf.data.TextLineDataset(path)
    if training:
        rows = rows.shuffle(30_000)
    return rows.map(parse, num_parallel_calls=5).repeat(1000).batch(batch_size)


def _columns():
    fc = tf.feature_column
    numbers = [fc.numeric_column(name) for name in NUMBERS]
    ages = fc.bucketized_column(numbers[0], [18, 25, 30, 35, 40, 45, 50, 55, 60, 65])
    known = [
        fc.categorical_column_with_vocabulary_list(name, [f"{name}{i}" for i in range(WORDS[name])])
        for name in ("work", "school", "marriage", "family")
    ]
    hashed = [fc.categorical_column_with_hash_bucket(name, 1000) for name in ("job", "land")]
    crossed = [
        fc.crossed_column(["school", "job"], 1000),
        fc.crossed_column([ages, "school", "job"], 1000),
    ]
    deep = [
        *numbers,
        *map(fc.indicator_column, known),
        *(fc.embedding_column(x, 8) for x in hashed),
    ]
    return [*known, *hashed, ages, *crossed], deep


def estimator(folder):
    wide, deep = _columns()
    return tf.estimator.DNNLinearCombinedClassifier(
        folder, wide, dnn_feature_columns=deep, dnn_hidden_units=[100, 75, 50, 25]
    )
