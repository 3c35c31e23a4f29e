"""`compare --exports`, on two SavedModels alone."""

import json

import tensorflow.compat.v1 as tf

from estimator_kit import compare
from tests.comparison.support import OLD, detail, needs_1_15, subjects


def export(folder, threshold=1000.0, activation=tf.tanh):
    """Writes a model whose threshold no made-up request reaches, in a folder of versions."""
    with tf.Graph().as_default(), tf.Session() as session:
        x = tf.placeholder(tf.float32, [None, 2])
        weights = tf.Variable([[0.01], [-0.02]], use_resource=False)
        y = activation(tf.matmul(tf.minimum(x, threshold), weights) / 100)
        session.run(weights.initializer)
        builder = tf.saved_model.Builder(str(folder / "1600000000"))
        signatures = {"serving_default": tf.saved_model.predict_signature_def({"x": x}, {"y": y})}
        builder.add_meta_graph_and_variables(
            session, ["serve"], signatures, strip_default_attrs=True
        )
        builder.save()
    return folder


@needs_1_15
def test_the_users_requests_show_what_made_up_ones_do_not(compared, tmp_path):
    exports = [
        OLD,
        "--exports",
        export(tmp_path / "old"),
        export(tmp_path / "new", threshold=2000.0),
    ]
    assert subjects(compared(*exports), "equal") == {"Signatures", "Assets", "Answers"}
    (tmp_path / "real.json").write_text(json.dumps({"instances": [[1500, 3]]}))
    report = compared(*exports, "--requests=real.json")
    assert "to the file's requests, most in y of serving_default" in detail(report, "Answers")


@needs_1_15
def test_the_servers_runtime_must_load_the_new_export(compared, tmp_path):
    new = export(tmp_path / "new", activation=lambda x: tf.raw_ops.Xlog1py(x=x, y=x))
    report = compared(OLD, "--exports", export(tmp_path / "old"), new)
    assert "does not load" in detail(report, "Answers")
    assert "Xlog1py" in detail(report, "Answers")


@needs_1_15
def test_requests_that_fit_no_signature_are_refused(tmp_path, capsys):
    (requests := tmp_path / "real.json").write_text(json.dumps({"instances": [{"z": 1}]}))
    old = str(export(tmp_path / "old"))
    assert compare.main([OLD, f"--requests={requests}", "--exports", old, old]) == 2
    assert "fits no signature" in capsys.readouterr().err
