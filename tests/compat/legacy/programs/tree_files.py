"""Uses a checkpoint and an export of boosted trees.

`write FOLDER` makes them. `serve FOLDER` and `resume FOLDER` use those, in place of 1.15's.
"""

import pathlib
import shutil
import sys
import tempfile

import recording
import tensorflow as tf
import tree_estimators
from recording import case
from tree_estimators import AMOUNTS, FEATURES, NUMBERS, SMALL, batches

STORED = pathlib.Path(__file__).parents[1] / "fixtures/trees"
INPUTS = {name: FEATURES[name][:6] for name in ("age", "place", "colour")}


def regressor(model_dir):
    return tf.estimator.BoostedTreesRegressor(NUMBERS, 1, model_dir, center_bias=True, **SMALL)


def receiver():
    features = {
        "age": tf.placeholder(tf.float32, [None]),
        "place": tf.placeholder(tf.float32, [None, 2]),
        "colour": tf.placeholder(tf.string, [None]),
    }
    return tf.estimator.export.ServingInputReceiver(features, features)


def write(folder):
    """Stops in the middle of the second tree."""
    model = regressor(tempfile.mkdtemp()).train(batches(AMOUNTS), max_steps=6)
    export = model.export_saved_model(tempfile.mkdtemp(), receiver)
    shutil.copytree(export.decode(), str(folder))
    for suffix in (".index", ".data-00000-of-00001", ".meta"):
        shutil.copy(model.latest_checkpoint() + suffix, str(folder / ("model.ckpt-6" + suffix)))


def serve(folder):
    with tf.Session() as session:
        graph = tf.saved_model.loader.load(session, ["serve"], str(folder))
        signature = graph.signature_def["predict"]
        feed = {signature.inputs[name].name: values for name, values in INPUTS.items()}
        return session.run(signature.outputs["predictions"].name, feed)


@case
def export():
    return serve(STORED)


@case
def training_graph():
    """Trains on with the graph in the checkpoint, which needs no Estimator."""
    saver = tf.train.import_meta_graph(str(STORED / "model.ckpt-6.meta"))
    with tf.Session() as session:
        saver.restore(session, str(STORED / "model.ckpt-6"))
        session.run([tf.tables_initializer(), "MakeIterator"])
        step = [tf.reduce_mean(tf.get_collection("losses")[0]), "head/cond/Identity:0"]
        return [session.run(step)[0] for _ in range(4)]


@case
def checkpoint(source=STORED):
    folder = tempfile.mkdtemp() + "/model"
    shutil.copytree(str(source), folder)
    tf.train.update_checkpoint_state(folder, folder + "/model.ckpt-6")
    model = regressor(folder)
    before = tree_estimators.outcome(model)
    return before, tree_estimators.outcome(model.train(batches(AMOUNTS)))


if __name__ == "__main__":
    if sys.argv[1] == "write":
        write(pathlib.Path(sys.argv[2]))
    elif sys.argv[1] == "serve":
        print(serve(sys.argv[2]).tolist())
    elif sys.argv[1] == "resume":
        print(checkpoint(sys.argv[2])[1]["trees"])
    else:
        recording.main(__name__)
