"""Loads each export in a folder on a stock TensorFlow, and compares it with the trainer's answers.

It prints the name of each that agrees.
"""

import pathlib
import pickle
import sys

import numpy as np
import tensorflow.compat.v1 as tf


def from_saved_model(folder, signature, feeds):
    with tf.Session() as session:
        found = tf.saved_model.load(session, ["serve"], str(folder)).signature_def[signature]
        fetches = {key: each.name for key, each in found.outputs.items()}
        return session.run(fetches, {found.inputs[key].name: x for key, x in feeds.items()})


def from_predictor(folder, signature, feeds):
    from tensorflow.contrib import predictor

    return predictor.from_saved_model(str(folder), signature)(feeds)


def from_graph_file(path, fetches, feeds):
    with tf.Session() as session:
        if ".meta" in path.suffixes:
            tf.train.import_meta_graph(str(path)).restore(session, str(path.parent / "model"))
        else:
            graph_def = tf.GraphDef()
            if path.suffix == ".pb":
                graph_def.ParseFromString(path.read_bytes())
            else:
                from google.protobuf import text_format

                text_format.Parse(path.read_text(), graph_def)
            tf.import_graph_def(graph_def, name="")
        return session.run(fetches, feeds)


def check(folder, path, outputs, feeds, expected):
    """`outputs` is the name of a signature, or for a graph's file the tensor for each key."""
    loaders = [from_saved_model] if isinstance(outputs, str) else [from_graph_file]
    if isinstance(outputs, str) and tf.__version__.startswith("1."):
        loaders.append(from_predictor)
    for load in loaders:
        with tf.Graph().as_default():
            found = load(folder / path, outputs, feeds)
        assert sorted(found) == sorted(expected)
        for key, (shape, values) in expected.items():
            value = np.asarray(found[key])
            assert value.shape == shape, (key, value.shape, shape)
            if value.dtype.kind == "f":
                np.testing.assert_allclose(value.ravel(), values, 1e-5, 1e-5, err_msg=key)
            else:
                assert value.ravel().tolist() == values, (key, value, values)


def main(folder):
    tf.disable_v2_behavior()
    for path in sorted(folder.glob("*.pickle")):
        try:
            check(folder, *pickle.loads(path.read_bytes()))
        except Exception as error:
            print(path.stem, "fails:", repr(error), str(error)[:1000], file=sys.stderr)
        else:
            print(path.stem)


if __name__ == "__main__":
    main(pathlib.Path(sys.argv[1]))
