"""Uses of a name are seen through aliases, and version tests guard them."""

import pytest

from estimator_kit.scanning import sources
from estimator_kit.scanning.project import Project

START = "import importlib\nimport tensorflow as tf\nimport tensorflow.compat.v1 as tf1\n"


def uses_of_gone(tmp_path, code):
    (path := tmp_path / "a.py").write_text(START + code)
    source = sources.read(path)
    found = Project([source]).uses(source).names
    return [use for use in found if use.meanings[0].parts[-1] == "gone"]


@pytest.mark.parametrize(
    "code",
    [
        "a, b = tf.nn, tf.math\nb.gone",
        "a = 1\na, tf = tf, a\na.gone",
        "a: object = tf.nn\na.gone",
        "if a := tf.nn:\n  a.gone",
        "a = tf.compat.v1 if tf.__version__ >= '2' else tf\na.gone",
        "a = importlib.import_module('tensorflow')\na.gone",
        "importlib.import_module('tensorflow.gone')",
        "if tf1.executing_eagerly():\n  tf.gone",
        "a = tf1.placeholder('f')\nif a:\n  tf.gone",
        "if dir:\n  tf.gone",
        pytest.param("a = tf.gone" + " + 1" * 900, id="a long sum"),
        pytest.param("if a: pass\n" + "elif a: pass\n" * 300 + "else: tf.gone", id="a long elif"),
    ],
)
def test_a_use_is_seen_and_unguarded(tmp_path, code):
    assert [use.is_guarded for use in uses_of_gone(tmp_path, code)] == [False]


@pytest.mark.parametrize(
    "test",
    [
        "major, minor, _ = tf.__version__.split('.')\nif int(major) < 2:",
        "OLD: bool = tf.__version__ < '2'\nif OLD:",
        "release = tf.__version__\nif release < '2':",
        "def is_old():\n  'Doc.'\n  return tf.__version__ < '2'\nif is_old():",
        "if 'gone' in dir(tf):",
        "if hasattr(tf, 'gone'):",
        "if not tf2.enabled():",
        "if tf1.__version__ < '2':",
    ],
)
def test_a_version_test_guards(tmp_path, test):
    assert [use.is_guarded for use in uses_of_gone(tmp_path, f"{test}\n  tf.gone")] == [True]
