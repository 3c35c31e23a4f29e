"""The AUC of stock `DNNLinearCombinedClassifier` with the columns of `examples/census.yaml`.

Run `python -m benchmarks.census_stock` on TensorFlow 2.15, after `examples/make_census.py`.
"""

import csv
import tempfile

import numpy as np
import tensorflow as tf
from sklearn.metrics import roc_auc_score

NUMBERS = ("age", "fnlwgt", "education_num", "capital_gain", "capital_loss", "hours_per_week")
CATEGORIES = ("workclass", "marital_status", "relationship", "race", "sex")
IDS = ("education", "occupation", "native_country")
BATCH, EPOCHS, SEEDS = 128, 4, (1, 2, 3)

columns, optimizers = tf.feature_column, tf.keras.optimizers.legacy
SETTINGS = {
    "Its default optimizers": {},
    "FTRL at 0.1 and Adagrad at 0.05": {
        "linear_optimizer": lambda: optimizers.Ftrl(0.1),
        "dnn_optimizer": lambda: optimizers.Adagrad(0.05),
    },
    "Adam at 0.001": {"linear_optimizer": optimizers.Adam, "dnn_optimizer": optimizers.Adam},
}


def read(name):
    with open(f"data/census/{name}.csv") as file:
        rows = list(csv.DictReader(file))
    table = {key: np.array([row[key] for row in rows]) for key in rows[0]}
    labels = np.int32(table.pop("income") == ">50K")
    return table | {key: np.float32(table[key]) for key in NUMBERS}, labels


def wide_and_deep_columns(train):
    def scaled(key):
        mean, spread = train[key].mean(), train[key].std()
        return columns.numeric_column(key, normalizer_fn=lambda x: (x - mean) / spread)

    def looked_up(key):
        return columns.categorical_column_with_vocabulary_list(key, sorted(set(train[key])))

    deciles = np.unique(np.quantile(train["raw_age"], np.arange(1, 10) / 10)).tolist()
    age = columns.bucketized_column(columns.numeric_column("raw_age"), deciles)
    numbers, categories = list(map(scaled, NUMBERS)), list(map(looked_up, CATEGORIES))
    ids, pair = [*map(looked_up, IDS), age], ["education", "occupation"]
    crosses = [columns.crossed_column(keys, 1000) for keys in (pair, [age, *pair])]
    deep = [*map(columns.indicator_column, categories)]
    deep += [columns.embedding_column(each, 16) for each in ids]
    return numbers + categories + ids + crosses, numbers + deep


def auc(train, test, seed, settings):
    def batches():
        rows = tf.data.Dataset.from_tensor_slices(train).shuffle(len(train[1]), seed)
        return rows.repeat(EPOCHS).batch(BATCH)

    wide, deep = wide_and_deep_columns(train[0])
    with tempfile.TemporaryDirectory() as folder:
        estimator = tf.estimator.DNNLinearCombinedClassifier(
            linear_feature_columns=wide,
            dnn_feature_columns=deep,
            dnn_hidden_units=[128, 64],
            config=tf.estimator.RunConfig(folder, tf_random_seed=seed),
            **settings,
        )
        estimator.train(batches)
        rows = estimator.predict(lambda: tf.data.Dataset.from_tensors(test[0]), ["logits"])
        return roc_auc_score(test[1], [row["logits"][0] for row in rows])


def main():
    train, test = read("train"), read("test")
    for features, _ in (train, test):
        features["raw_age"] = features["age"]  # Buckets would apply a column's normalizer.
    for name, settings in SETTINGS.items():
        scores = ", ".join(f"{auc(train, test, seed, settings):.4f}" for seed in SEEDS)
        print(f"| {name} | {scores} |", flush=True)


if __name__ == "__main__":
    main()
