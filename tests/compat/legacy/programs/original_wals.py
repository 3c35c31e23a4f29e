"""Cases for weighted alternating least squares. This is 1.x code.

With the argument `write`, it stores a checkpoint and an export of a model that is half trained.
"""

import glob
import os
import shutil
import sys
import tempfile

import numpy as np
import tensorflow as tf
from recording import case, main, numbers
from tensorflow.contrib.factorization import WALSMatrixFactorization as WALS
from tensorflow.contrib.factorization import WALSModel

STORED = os.path.join(os.path.dirname(os.path.abspath(__file__)), "../fixtures/wals")
RATINGS = np.maximum(numbers("ratings", [6, 5]) + 0.4, 0)


def sparse(matrix):
    places = tf.where(matrix > 0)
    return tf.SparseTensor(places, tf.gather_nd(matrix, places), matrix.shape)


def features(project_row=True):
    return {
        WALS.INPUT_ROWS: sparse(RATINGS),
        WALS.INPUT_COLS: sparse(RATINGS.T),
        WALS.PROJECT_ROW: tf.convert_to_tensor(project_row),
    }


def estimator(model_dir):
    return WALS(
        *RATINGS.shape,
        embedding_dimension=2,
        regularization_coeff=0.5,
        row_weights=[[1.0, 2, 3, 1, 2, 3]],
        col_weights=0.7,
        model_dir=model_dir,
        config=tf.contrib.learn.RunConfig(tf_random_seed=1),
        row_init=numbers("rows", [6, 2]),
        col_init=numbers("columns", [5, 2]),
    )


def trained(model_dir, steps):
    return estimator(model_dir).fit(input_fn=lambda: (features(), None), steps=steps)


def write():
    shutil.rmtree(STORED, ignore_errors=True)
    folder = tempfile.mkdtemp()
    model = trained(folder, 2)

    def serving_input_fn():
        project_row = tf.placeholder(tf.bool, [])
        return tf.contrib.learn.InputFnOps(features(project_row), None, {"row": project_row})

    shutil.copytree(model.export_savedmodel(folder, serving_input_fn).decode(), STORED)
    for path in glob.glob(tf.train.latest_checkpoint(folder) + ".[di]*"):
        shutil.copy(path, STORED)


@case
def sharded_model():
    model = WALSModel(
        *RATINGS.shape,
        2,
        regularization=0.5,
        row_init=np.split(numbers("rows", [6, 2]), 2),
        col_init=numbers("columns", [5, 2]),
        num_row_shards=2,
        row_weights=[[1.0, 2, 3], [0.0, 1, 2]],
    )
    rows = model.update_row_factors(sparse(RATINGS))
    columns = model.update_col_factors(sparse(RATINGS))
    sweep = [model.row_update_prep_gramian_op, model.initialize_row_update_op, rows]
    sweep += [model.col_update_prep_gramian_op, model.initialize_col_update_op, columns]
    with tf.Session() as session:
        session.run(model.initialize_op)
        session.run(model.worker_init)
        results = [session.run(op) for op in sweep * 3]
        losses = [each[2:] for each in results if each is not None]
        return losses, session.run([model.row_factors, model.col_factors])


@case
def from_the_start():
    model = trained(tempfile.mkdtemp(), 4)
    return model.get_row_factors(), model.get_col_factors(), model.get_variable_value(WALS.LOSS)


@case
def from_an_old_checkpoint():
    folder = tempfile.mkdtemp()
    for path in glob.glob(STORED + "/model.ckpt-2.*"):
        shutil.copy(path, folder)
    tf.train.update_checkpoint_state(folder, "model.ckpt-2")
    model = trained(folder, 2)
    scores = model.evaluate(input_fn=lambda: (features(), None), steps=1)
    projections = model.get_projections(lambda: (features(False), None))
    return scores, model.get_row_factors(), [next(projections) for _ in range(5)]


@case
def from_an_old_export():
    with tf.Session() as session:
        signature = tf.saved_model.load(session, ["serve"], STORED).signature_def["serving_default"]
        (output,), row = signature.outputs.values(), signature.inputs["row"]
        return [session.run(output.name, {row.name: each}) for each in (True, False)]


if __name__ == "__main__":
    write() if sys.argv[1] == "write" else main(__name__)
