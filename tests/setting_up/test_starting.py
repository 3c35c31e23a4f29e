"""The command that `setup` prints for a script must let it find the project's other files."""

import pathlib
import subprocess
import sys

import pytest

from estimator_kit.setting_up import imports
from tests.setting_up.support import write

BOTH = "\nimport common, layer"


@pytest.mark.parametrize(
    "code",
    [
        "import layer",
        "from models import common",
        "from . import layer",
        "import layer\nfrom models import common",
        "sys.path.append('..')" + BOTH,
        "sys.path.insert(0, os.path.abspath('..'))" + BOTH,
        "sys.path.append(os.path.join(os.getcwd(), '..'))" + BOTH,
        "sys.path.append(os.path.join(os.path.dirname(__file__), '..'))" + BOTH,
    ],
)
def test_a_script_in_a_package_finds_its_imports(tmp_path, monkeypatch, code):
    empty = ["models/__init__.py", "models/common.py", "models/a/__init__.py", "models/a/layer.py"]
    files = dict.fromkeys(empty, "") | {"models/a/train.py": f"import os, sys\n{code}\n"}
    root = write(tmp_path / "project", files)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(root))
    line = imports.command(pathlib.Path("project/models/a/train.py"), [root], "KIT", [])
    subprocess.run(line.replace("KIT run", sys.executable), shell=True, check=True)


def test_scripts_with_an_estimator_come_first(tmp_path):
    main = "\nif __name__ == '__main__': pass"
    files = {
        "train_other.py": "import tensorflow, jax" + main,
        "tutorial.py": "from tensorflow import estimator" + main,
        "main.py": "import model" + main,
        "model.py": "import tensorflow as tf\ntf.estimator.Estimator",
    }
    scripts = imports.read(write(tmp_path, files), [tmp_path]).scripts
    assert [each.stem for each in scripts] == ["main", "tutorial", "train_other"]


def test_a_namespace_package_is_not_taken_for_the_repository_of_its_name(tmp_path, monkeypatch):
    files = {"setup.py": "", "bird/core/__init__.py": "", "bird/core/train.py": "import bird"}
    root = write(tmp_path / "bird", files)
    monkeypatch.chdir(root)
    line = imports.command(pathlib.Path("bird/core/train.py"), [root], "KIT", [])
    assert line == "KIT run -m bird.core.train"
