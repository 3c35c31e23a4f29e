import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from tests.compat.graph_optimizer import twins

fc = tf.feature_column
TABLE = {
    "word": ["a", "", "b", "unknown", "a", "", "", "", "", "c"],
    "other": ["x", "y", "", "x", "x", "", "y", "", "x", "y"],
    "id": [3, -1, 0, 2, 2, -1, -1, -1, 1, 0],
    "age": [1.0, 30.0, 70.0, 30.0, 5.0, 5.0, 80.0, 40.0, 20.0, 1.0],
    "pair": [["a", "b"], ["", "a"], ["", ""], ["c", "c"], ["b", ""]] * 2,
}
WORD = fc.categorical_column_with_vocabulary_list("word", ["a", "b", "c"])
AGES = fc.bucketized_column(fc.numeric_column("age"), [10, 50])
SINGLE = {
    "vocabulary": WORD,
    "spare buckets": fc.categorical_column_with_vocabulary_list("word", ["a"], num_oov_buckets=2),
    "hash": fc.categorical_column_with_hash_bucket("other", 5),
    "identity": fc.categorical_column_with_identity("id", 4),
    "buckets": AGES,
    "cross of text": fc.crossed_column(["word", "other"], 7),
    "cross of columns": fc.crossed_column([WORD, AGES, "other"], 7),
}
SEVERAL = {
    "list": fc.categorical_column_with_hash_bucket("pair", 5),
    "cross of a list": fc.crossed_column(["pair", WORD], 7),
    "weights": fc.weighted_categorical_column(
        fc.categorical_column_with_hash_bucket("other", 5), "age"
    ),
}


def wide_and_deep(column):
    """The second batch has no word at all, and the last one is short."""
    order = [0, 1, 2, 3, 5, 6, 7, 8, 4, 9]
    table = {name: np.array(values)[order] for name, values in TABLE.items()}
    if column is SEVERAL["weights"]:
        table["other"][table["other"] == ""] = "z"
    rows = tf.data.Dataset.from_tensor_slices(table | {"age": table["age"].astype("f")})
    features = tf.data.make_one_shot_iterator(rows.batch(4)).get_next()
    wide = fc.linear_model(features, [column])
    deep = fc.input_layer(features, [fc.embedding_column(column, 3, "sqrtn"), AGES])
    loss = tf.reduce_sum(tf.cos(wide + 1) * tf.sin(deep + 1))
    return wide, deep, tf.train.FtrlOptimizer(0.5, l1_regularization_strength=0.01).minimize(loss)


@pytest.mark.parametrize("name", SINGLE)
def test_a_column_of_single_values_is_looked_up_directly(name):
    types = twins.assert_same(lambda: wide_and_deep(SINGLE[name]))
    assert not any(
        each.startswith(("SparseFill", "SparseSegment", "SparseReshape")) for each in types
    )


@pytest.mark.parametrize("name", SEVERAL)
def test_other_columns_keep_their_sparse_lookup(name):
    assert twins.assert_same(lambda: wide_and_deep(SEVERAL[name]))["SparseFillEmptyRows"]


@pytest.mark.parametrize(("rows", "other_rows"), [(3, 3), (1, 3), (3, 1), (1, 1), (0, 0)])
def test_a_gradient_sums_only_where_something_may_be_broadcast(rows, other_rows):
    def build():
        x = tf.placeholder_with_default(tf.random.normal([rows, 4]), [None, 4])
        other = tf.placeholder_with_default(tf.random.normal([other_rows, 4]), [None, 4])
        bias = tf.constant([1.0, 2, 3, 4])
        same = tf.reshape(tf.tanh(x) * x + bias, [tf.shape(x)[0], 4])
        result = same / tf.reduce_sum(tf.exp(x), 1, keepdims=True) * other
        turned = tf.reshape(result, [2, tf.shape(result)[0], 2])
        return turned, tf.gradients(tf.sin(turned), [x, other, bias])

    assert twins.assert_same(build)["BroadcastGradientArgs"] == 1
