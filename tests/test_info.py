import pathlib
import shutil
import sys
from importlib import metadata

import pytest
import tensorflow.compat.v1 as tf

from estimator_kit import __main__, info
from tests import support

RELEASED = pathlib.Path(__file__).parent / "release/fixtures/2361e63"


@pytest.fixture
def command(monkeypatch, capsys):
    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["estimator-kit", *map(str, arguments)])
        return __main__.main(), *capsys.readouterr()

    return command


def test_the_version(command, capsys):
    line = f"estimator-kit {metadata.version('estimator-kit')}\n"
    assert command("--version") == command("run", "--version") == (0, line, "")
    with pytest.raises(SystemExit, match="0"):
        command("train", "--version")
    assert capsys.readouterr().out == line


def test_versions_are_shown_without_tensorflow_and_before_the_fix(tmp_path):
    (folder := tmp_path / "tf_keras-2.1.0.dist-info").mkdir()
    (folder / "METADATA").write_text("Name: tf-keras\nVersion: 2.1.0\n")
    (tmp_path / "tensorflow.py").write_text("raise SystemExit('It was imported.')")
    done = support.python("-m", "estimator_kit.info", cwd=tmp_path)
    assert f"tensorflow {tf.__version__}\ntf-keras 2.1.0\n" in done.stdout
    assert "tf-slim 1.1.0 (the extra contrib)" in done.stdout
    assert done.returncode == 2
    assert "pip install --no-deps 'tf-keras==" in done.stderr


def test_a_model_directory(command, tmp_path):
    folder = shutil.copytree(RELEASED / "best", tmp_path / "best")
    before = sorted(folder.rglob("*"))
    code, out, _ = command("info", folder)
    assert code == 0
    for part in (
        "Checkpoints: steps 2, 3, 6\n",
        f"Latest: step 6, {folder}/model.ckpt-6\n",
        "Last evaluation: step 6, examples 16, loss 0.15",
        "Best by max loss: step 2, examples 16, loss 0.51",
        " --optimizer=momentum ",
        "Classes: 'cat', 'dog'\n",
        ", of step 2\n  Signature serving_default\n",
        "input 'town': string (None,)\n",
        "output 'probabilities': float32 (None, 2)\n",
    ):
        assert part in out
    assert sorted(folder.rglob("*")) == before


def test_an_export_shows_the_inputs_that_tensorflow_asks_for(command):
    (path,) = (RELEASED / "table/export").iterdir()
    serve = tf.saved_model.load_v2(str(path)).signatures["serving_default"]
    inputs = serve.structured_input_signature[1]
    _, out, _ = command("info", path)
    assert out.split("  Signature ")[1].count(" input ") == len(inputs) == 3
    for name, spec in inputs.items():
        assert f"input {name!r}: {spec.dtype.name} {spec.shape}" in out


def test_a_stock_estimators_directory_with_a_foreign_config_and_a_cut_export(command, tmp_path):
    column = tf.feature_column.numeric_column("x")
    estimator = tf.estimator.LinearRegressor([column], str(tmp_path))
    estimator.train(lambda: ({"x": [[1.0]]}, [[1.0]]), steps=2)
    spec = tf.feature_column.make_parse_example_spec([column])
    receiver_fn = tf.estimator.export.build_parsing_serving_input_receiver_fn(spec)
    estimator.export_saved_model(str(tmp_path / "export/final"), receiver_fn)
    (cut := tmp_path / "export/cut/1").mkdir(parents=True)
    (cut / "saved_model.pb").write_bytes(b"\x08")
    (tmp_path / "config.yaml").write_text("hidden_units: 3")
    code, out, err = command("info", tmp_path)
    assert code == 0
    assert "Checkpoints: steps 0, 2\n" in out
    assert "Signature regression\n    input 'inputs': string (None,)" in out
    assert "Trained with" not in out
    assert str(cut) in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nowhere"], "There is no folder nowhere"),
        (["."], "holds no checkpoint or export"),
        (["--patches", "."], "not allowed with"),
        (["--patch"], "Did you mean --patches"),
    ],
)
def test_mistakes(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert info.main(arguments) == 2
    assert message in capsys.readouterr().err
