"""Each test of what is loaded needs a fresh process, so each of those checks several things."""

import builtins
import gc
import sys
import types

import pytest

from estimator_kit.compat.speed import loading
from tests import support

TRAIN_AND_THEN_USE_EACH = """
import http.server, sys, threading
import numpy as np
import tensorflow as tf

def loaded():
    return sorted({"fsspec", "jax", "pandas", "requests", "scipy"} & sys.modules.keys())

x, y = np.eye(4, dtype="float32"), np.arange(4, dtype="float32")
estimator = tf.estimator.LinearRegressor([tf.feature_column.numeric_column("x")], "model")
estimator.train(tf.estimator.inputs.numpy_input_fn({"x": y}, y, shuffle=False))
model = tf.keras.Sequential([tf.keras.layers.Dense(1, input_shape=[4])])
model.compile("sgd", "mse")
model.fit(x, y, verbose=0)
assert loaded() == [], loaded()

import pandas, scipy.sparse
for rows in (scipy.sparse.csr_matrix(x), pandas.DataFrame(x)):
    model.fit(rows, y, verbose=0)
    np.testing.assert_allclose(model.predict(rows), model.predict(x))
table = pandas.DataFrame({"x": y})
input_fn = tf.estimator.inputs.pandas_input_fn(table, table["x"], shuffle=False)
assert estimator.evaluate(input_fn)["label/mean"] == 1.5

class Monitor(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        print(self.rfile.read(int(self.headers["Content-Length"])).decode())
        self.send_response(200)
        self.end_headers()

server = http.server.HTTPServer(("127.0.0.1", 0), Monitor)
threading.Thread(target=server.handle_request, daemon=True).start()
address = f"http://127.0.0.1:{server.server_port}"
tf.keras.callbacks.RemoteMonitor(address, send_as_json=True).on_epoch_end(7)
"""

TRAIN_COMMAND_AND_THEN_SCIPY_AND_JAX = """
import builtins, concurrent.futures, gc, sys
import numpy as np
from estimator_kit import train

before = builtins.__import__, gc.isenabled(), gc.get_freeze_count() > 10_000
assert train.main("--model-dir=run --mode=train --model=mlp --max-steps=1".split()) == 0
assert before == (builtins.__import__, gc.isenabled(), gc.get_freeze_count() > 10_000)
assert "jax" not in sys.modules

import tensorflow as tf
from tensorflow.lite.python import lite
if not tf.__version__.startswith("2.15."):  # There the builders load a second Keras, as it is.
    assert not {"pandas", "requests", "scipy"} & sys.modules.keys()

image = np.arange(9.0).reshape(1, 3, 3)
turn = lambda _: tf.keras.preprocessing.image.apply_affine_transform(image, theta=180)
for turned in concurrent.futures.ThreadPoolExecutor(4).map(turn, range(4)):
    np.testing.assert_allclose(turned, image[:, ::-1, ::-1], atol=1e-6)

if hasattr(lite, "_jit"):  # Older releases use a function that JAX has dropped.
    assert lite._jit(lambda x: x + 1)(2) == 3
"""


def test_a_script_loads_each_package_only_when_it_uses_it(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (tmp_path / "script.py").write_text(TRAIN_AND_THEN_USE_EACH)
    done = support.run_legacy("--tf1", "script.py", cwd=tmp_path)
    assert done.stdout == '{"epoch": 7}\n'


def test_the_train_command_loads_none_and_leaves_python_as_it_was(tmp_path):
    done = support.python("-c", TRAIN_COMMAND_AND_THEN_SCIPY_AND_JAX, cwd=tmp_path)
    assert done.returncode == 0, done.stderr[-4000:]


def imported_by(module, statement):
    """Returns the globals of a module of that name, which has run the statement in the block."""
    names = {"__name__": module}
    with loading.without_unused_packages():
        exec(statement, names)
    return names


def test_only_the_listed_modules_get_a_stand_in():
    assert imported_by("script", "import requests")["requests"] is sys.modules["requests"]
    stand_in = imported_by("tf_keras.src.callbacks", "import requests")["requests"]
    assert not isinstance(stand_in, types.ModuleType)
    assert stand_in.post is sys.modules["requests"].post


@pytest.mark.parametrize("is_blocked", [False, True])
def test_a_missing_package_still_fails_to_import(monkeypatch, is_blocked):
    monkeypatch.setitem(sys.modules, "pandas", None)
    if not is_blocked:
        monkeypatch.delitem(sys.modules, "pandas")
        monkeypatch.setattr(sys, "path", [])
    with pytest.raises(ModuleNotFoundError, match="pandas"):
        imported_by("tf_keras.src.engine.data_adapter", "import pandas")


def test_a_failed_import_leaves_python_as_it_was():
    usual_import = builtins.__import__
    with pytest.raises(ImportError), loading.without_garbage_collection():
        imported_by("script", "import gc; assert not gc.isenabled(); import no_such_package")
    assert gc.isenabled()
    assert builtins.__import__ is usual_import


def test_a_collector_that_the_program_has_turned_off_stays_off():
    gc.disable()
    try:
        with loading.without_garbage_collection():
            pass
        assert not gc.isenabled()
    finally:
        gc.enable()
