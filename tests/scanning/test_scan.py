"""`scan` on a project whose lines each end in what must be reported for them."""

import json
import os
import pathlib
import re
import shlex

import pytest

from estimator_kit import scan
from tests import support

FILES = {
    "train.py": """
import os, numpy as np
import tensorflow as tf
from tensorflow import keras as K, logging  #> blocker needs-tf1
from pkg.shared import *
from pkg import shared
import tensorflow_lattice  #> note not-installed
import cPickle  #> blocker python2

open(os.path.join(os.path.dirname(__file__), "ran"), "w")
layers = tf.layers  #> blocker needs-tf1
layers.dense, K.layers.Dense, np.float, np.product, tf.estimator.ModeKeys.TRAIN, tf.float32.max
layers.nowhere  #> blocker missing
tf.reduce_sum(1, keep_dims=True)  #> blocker needs-tf1
tf.reduce_sum(1, keepdims=True)
tf.reduce_sum(1, keeps=True)  #> blocker missing
tf.pack  #> blocker missing
np.nowhere  #> blocker missing
tf.estimator.BoostedTreesClassifier  #> blocker missing
v1.nothing  #> blocker missing
shared.v1.Session, v1.Session
tf.own = 1
tf.own
tf.random.set_seed(1)  #> note changed
tf.estimator.RunConfig(tf_random_seed=1)  #> note changed
tf.estimator.RunConfig()

def shadowed(tf, layers=tf.gone):  #> blocker missing
    tf.anything, [np.anything for np in ()], layers.anything
    return late.gone  #> blocker missing

import numpy as late

try:
    from tensorflow.python.ops import gone  #> note missing
except ImportError:
    gone = None
gone.deeper
try:
    tf.gone  #> blocker missing
except tf.errors.OutOfRangeError:
    pass
IS_OLD = tf.__version__ < "2"
if IS_OLD:
    tf.Session  #> note needs-tf1
hasattr(tf, "gone") and tf.gone  #> note missing
if os.environ.get("A"):
    tf.gone  #> blocker missing

def versioned():
    if tf.__version__ >= "2":
        return None
    return tf.gone  #> note missing

if __name__ == "__main__":
    tf.contrib.crf.crf_decode  #> blocker needs-contrib, blocker needs-tf1
""",
    "pkg/__init__.py": "",
    "pkg/shared.py": """
try:
    import tensorflow.compat.v1 as v1
except ImportError:
    import tensorflow as v1
""",
    "pkg/keras.py": """
from . import shared
from .shared import v1
from keras import nowhere  #> blocker missing
from tensorflow.tools.graph_transforms import TransformGraph  #> blocker needs-tf1, note refused
TransformGraph()  #> blocker refused
v1.gone  #> blocker missing
""",
    "pkg/old.py": """
import tensorflow as tf
'''print `this` <> 0777'''
print "a", (1,  #> blocker python2
  2)
try:
    mode = 0755  #> blocker python2
except KeyError, error:  #> blocker python2
    print(tf.estimator)
for x in xrange(3):  #> blocker python2
    x.iteritems()  #> note python2
tf.gone  #> blocker missing
""",
    "my notebook.ipynb": [
        "!pip install \\\n  something\nfiles = !ls\n%matplotlib inline\nimport tensorflow as tf",
        "%%bash\necho tf.gone (",
        "x = (5\n % 2)\nif x:\n    !ls\n%time tf.gone  #> blocker missing",
    ],
    "venv/pyvenv.cfg": "",
    "venv/lib.py": "print 1",
}


def write(folder):
    for name, content in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        if name.endswith(".ipynb"):
            cells = [{"cell_type": "code", "source": x.splitlines(keepends=True)} for x in content]
            content = json.dumps({"cells": cells, "nbformat": 4})
        (folder / name).write_text(content)


def marked():
    for name, content in FILES.items():
        for cell, text in enumerate(content, 1) if name.endswith("nb") else [(None, content)]:
            for line, marks in enumerate(text.split("\n"), 1):
                for mark in filter(None, marks.partition("#> ")[2].split(", ")):
                    yield name, cell, line, *mark.split()


def test_each_line_gets_its_findings_and_nothing_runs(tmp_path, monkeypatch, capsys):
    write(tmp_path)
    monkeypatch.chdir(tmp_path)
    assert scan.main([".", "--json"]) == 1
    report = json.loads(capsys.readouterr().out)
    keys = ("file", "cell", "line", "severity", "kind")
    assert {tuple(map(x.get, keys)) for x in report["findings"]} == set(marked())
    fixes = {x["name"]: x["fix"] for x in report["findings"]}
    assert "tf.stack" in fixes["tf.pack"]
    assert "Decision Forests" in fixes["tf.estimator.BoostedTreesClassifier"]
    assert report["setup"] == [
        "pip install 'estimator-kit[contrib]'",
        "pip install --no-deps tensorflow-lattice==2.0.13",
        "estimator-kit install-contrib",
    ]
    assert report["run"] == ["estimator-kit run --tf1 train.py"]
    assert not (tmp_path / "ran").exists()


def test_the_command_that_it_ends_with_runs_the_script(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    code = "import tensorflow as tf\nprint(tf.Session().run(tf.to_int32(2.5)))  # é"
    pathlib.Path("a $b.py").write_text(code, "utf-8-sig", newline="\r\n")
    assert scan.main(["--tf1", "a $b.py"]) == 0
    said = capsys.readouterr().out
    assert said.startswith("No blockers and no notes in 1 file.")
    _, *words = shlex.split(said.splitlines()[-1])
    assert support.python("-m", "estimator_kit", *words).stdout == "2\n"


@pytest.mark.parametrize(("path", "said"), [("absent", "does not exist"), (".", "no Python file")])
def test_nothing_to_scan_is_an_error(tmp_path, capsys, path, said):
    assert scan.main([str(tmp_path / path)]) == 2
    assert said in capsys.readouterr().err


@pytest.mark.third_party
def test_bert_has_no_blocker_and_a_gone_kernel_is_named(tmp_path, capsys):
    code = (
        "import tensorflow as tf\ntf.contrib.crf.crf_decode\ntf.contrib.memory_stats.MaxBytesInUse"
    )
    (tmp_path / "a.py").write_text(code)
    bert = pathlib.Path(os.environ["PYTHONPATH"], "bert")
    assert scan.main(["--tf1", str(bert), str(tmp_path)]) == 0
    said = capsys.readouterr().out
    assert re.search(r"kernel MaxBytesInUse is gone.*\n.*a\.py:3", said)
    assert "\n  estimator-kit install-contrib\n" in said
