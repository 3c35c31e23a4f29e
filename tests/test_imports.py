"""What importing our packages loads, defines and needs."""

import pathlib

from tests import forking, support


def test_importing_and_help_load_no_tensorflow():
    done = support.python("-X", "importtime", "-m", "estimator_kit.train", "--help")
    assert done.returncode == 0
    assert "--iterations-per-loop" in done.stdout
    assert "estimator_kit.config.options" in done.stderr
    assert "tensorflow" not in done.stderr


def test_our_packages_define_no_absl_flags():
    from absl import flags

    import estimator_kit.assembly.assemble
    import input_fns
    import model_fns

    ours = tuple(module.__name__ for module in (estimator_kit, input_fns, model_fns))
    owners = flags.FLAGS.flags_by_module_dict()
    assert owners
    assert not [owner for owner in owners if owner.startswith(ours)]


def test_without_fcntl_predicting_works_and_training_says_what_it_needs(tmp_path):
    export = pathlib.Path(__file__).parent / "release/fixtures/2361e63/table"
    code = f"""
import os, sys
sys.modules["fcntl"] = None
import estimator_kit as ek
from estimator_kit import train
print(ek.Predictor({str(export)!r})({{"mass": [25], "town": [""], "code": ["1"]}})["classes"])
sys.exit(train.main(["--model-dir=run"]))
"""
    done = forking.python("-c", code, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "['dog']\n")
    assert "fcntl, which Windows does not have" in done.stderr
