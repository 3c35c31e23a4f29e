"""The libraries that were used beside Estimator. `make test-legacy` installs them, unchanged."""

import json
import os

import numpy as np
import pytest
from sklearn.metrics import accuracy_score

from tests import support
from tests.compat.legacy import recorded

pytestmark = pytest.mark.third_party


def search_path(*folders):
    root = os.environ["LEGACY_LIBRARIES"]
    return {"PYTHONPATH": os.pathsep.join(os.path.join(root, each) for each in (*folders, "all"))}


@pytest.mark.parametrize(
    ("case", "folders"),
    [
        ("hub_modules_and_columns", []),
        ("hub_modules_and_columns", ["hub-0.12"]),
        ("tensor2tensor", []),
    ],
)
def test_as_under_1_15(tmp_path, case, folders):
    settings = search_path(*folders)
    recorded.assert_as_under_1_15("libraries", tmp_path, case, start=support.python, **settings)


@pytest.mark.parametrize(
    "arguments",
    [
        ["lattice"],
        ["addons"],
        pytest.param(["adanet"], marks=pytest.mark.exhaustive),
        ["--tf1", "adanet"],
    ],
    ids=" ".join,
)
def test_each_learns_a_threshold(tmp_path, arguments):
    *flags, name = arguments
    command = [
        "-m",
        "estimator_kit.run",
        *flags,
        recorded.HERE / "programs/newer_libraries.py",
        name,
    ]
    done = support.python(*command, cwd=tmp_path, **search_path())
    assert done.returncode == 0, done.stderr[-4000:]
    x, found = map(np.array, json.loads(done.stdout.splitlines()[-1]).values())
    assert accuracy_score(x > 0, found > 0.5) > 0.9
    assert np.diff(found[x.argsort()]).min() > -1e-6


def test_a_hub_without_modules_names_the_release_that_has_them(tmp_path):
    (tmp_path / "old.py").write_text("import tensorflow_hub as hub; hub.KerasLayer; hub.Module")
    done = support.python(
        "-m", "estimator_kit.run", "old.py", cwd=tmp_path, **search_path("hub-0.16")
    )
    assert "tensorflow-hub 0.16.1 has no Module." in done.stderr
    assert "pip install --no-deps tensorflow-hub==0.15.0" in done.stderr


@pytest.mark.parametrize(
    "address", ["virtual://8", pytest.param("pjrt://cpu:8", marks=support.needs_pjrt)]
)
def test_mesh_tensorflows_transformer_learns_on_a_mesh_and_decodes_as_the_cpu(tmp_path, address):
    command = (
        "-m",
        "estimator_kit.run",
        f"--tpu={address}",
        recorded.HERE / "programs/mesh_transformer.py",
    )
    done = support.python(*command, cwd=tmp_path, **search_path())
    assert done.returncode == 0, done.stderr[-4000:]
    wanted, on_the_mesh, on_the_cpu = json.loads(done.stdout.splitlines()[-1])
    assert on_the_mesh == on_the_cpu
    assert accuracy_score(np.ravel(wanted), np.ravel(on_the_mesh)) > 0.6
