"""Features of four examples, and the ways in which a model reads them through columns."""

import functools

import numpy as np
import tensorflow as tf

from tests.differential import observing

v1 = tf.compat.v1
fc = v1.feature_column
WORDS = ["cat", "dog", "é"]


def features():
    """Returns dense and sparse features, with blanks, repeats and two empty rows among them."""
    places = [[0, 0], [0, 1], [0, 2], [2, 0], [2, 1]]

    def in_rows(*values):
        return tf.SparseTensor(places, tf.constant(values), [4, 3])

    return {
        "x": tf.constant([[-1.0], [0.0], [0.5], [2.0]]),
        "pair": tf.constant([[1.0, -2.0], [0.5, 0.5], [0.0, 3.0], [-1.0, 0.25]]),
        "weight": tf.constant([1.0, 0.0, 2.0, 0.5]),
        "id": tf.constant([2, 0, -1, 1], tf.int64),
        "image/class": tf.constant([2, 0, 1, 1]),
        "word": tf.constant(["dog", "", "emu", "é"]),
        "row": tf.constant(["a", "b", "c", "d"]),
        "ids": in_rows(2, 0, 2, 1, 0),
        "wild": in_rows(7, -1, 2, -5, 3),
        "words": in_rows("cat", "emu", "cat", "é", ""),
        "counts": in_rows(1.0, 0.5, 2.0, 0.0, -1.0),
    }


def identity(key="ids"):
    return fc.categorical_column_with_identity(key, 3)


def sequence():
    return fc.sequence_categorical_column_with_identity("ids", 3)


def deep():
    return [fc.numeric_column("pair", 2), fc.embedding_column(identity(), 2)]


def wide():
    return [fc.numeric_column("x"), identity()]


def lines(*entries, path="vocabulary.txt"):
    """Writes a vocabulary, and returns its path."""
    with open(path, "w", encoding="utf-8") as file:
        file.writelines(f"{each}\n" for each in entries or WORDS)
    return path


def in_a_graph(function):
    """Has the function build in a graph of its own, and return values."""

    @functools.wraps(function)
    def evaluated(*args, **kwargs):
        with tf.Graph().as_default():
            answer = function(*args, **kwargs)
            with started() as session:
                return run(session, answer), run(session, named(v1.global_variables()))

    return evaluated


def started():
    """Returns a session in which each trainable variable has values that depend on its name."""
    session = v1.Session(config=plain_config())
    given = {
        x.initializer.inputs[1]: observing.weights(x.op.name, x.shape.as_list())
        for x in v1.trainable_variables()
        if x.dtype.base_dtype == tf.float32
    }
    session.run(v1.global_variables_initializer(), given)
    session.run([v1.local_variables_initializer(), v1.tables_initializer()])
    return session


def plain_config():
    config = v1.ConfigProto(intra_op_parallelism_threads=1, inter_op_parallelism_threads=1)
    config.graph_options.rewrite_options.disable_meta_optimizer = True  # It is slow.
    return config


def named(variables):
    return {each.op.name: each for each in variables}


def run(session, answer):
    return session.run(answer) if tf.nest.flatten(answer) else None


def _listed(columns):
    return columns if isinstance(columns, list) else [columns]


@in_a_graph
def dense(columns, layer=fc.input_layer, **options):
    return layer(features(), _listed(columns), **options)


@in_a_graph
def linear(columns, model=fc.linear_model, **options):
    return model(features(), _listed(columns), **options)


@in_a_graph
def through(layer_class, columns, **options):
    return layer_class(_listed(columns), **options)(features())


def every_way(column):
    """Returns what each kind of model makes of a categorical column."""
    columns = [fc.indicator_column(column), fc.embedding_column(column, 2)]
    layer = v1.keras.layers.DenseFeatures
    return dense(columns), through(layer, columns), linear(column), parsed(column)


def in_steps(column):
    """Returns a sequence column's steps and their number."""
    columns = [column]
    if hasattr(column, "num_buckets"):
        columns = [fc.indicator_column(column), fc.embedding_column(column, 2)]
    steps = through(tf.keras.experimental.SequenceFeatures, columns)
    return steps, described(column.parse_example_spec)


def parsed(column):
    return described(fc.make_parse_example_spec([column])), column.name


def described(spec):
    """Returns the kind, the dtype, the shape and the default of each feature to be parsed."""
    return {
        key: [type(x).__name__, x.dtype, repr(getattr(x, "shape", "")), repr(x[2:])]
        for key, x in spec.items()
    }


def eagerly(layer):
    """Returns a layer's output, with weights that depend on their names."""
    layer(features())
    for each in layer.weights:
        each.assign(observing.weights(each.name, each.shape.as_list()))
    return layer(features()), [each.name for each in layer.weights]


def saved_as_an_object(layer):
    """Returns the keys under which a layer's weights are saved."""
    layer(features())
    with started().as_default():
        path = tf.train.Checkpoint(layer=layer).save("object")
    return [name for name, _ in tf.train.list_variables(path) if "VARIABLE_VALUE" in name]


def restored_from_an_object(make_layer):
    """Returns the output of a layer that is restored from another's checkpoint."""
    with tf.Graph().as_default():
        saved_as_an_object(make_layer())
    with tf.Graph().as_default():
        layer = make_layer()
        output = layer(features())
        with v1.Session() as session:
            tf.train.Checkpoint(layer=layer).restore("object-1").run_restore_ops()
            return session.run(output)


def table_in_a_checkpoint(rows=3):
    """Returns a checkpoint whose variable `table` has rows of two numbers."""
    with tf.Graph().as_default():
        v1.Variable(np.float32(np.arange(rows * 2).reshape(rows, 2)), name="table")
        with v1.Session() as session:
            session.run(v1.global_variables_initializer())
            return v1.train.Saver().save(session, "./old/model", write_meta_graph=False)
