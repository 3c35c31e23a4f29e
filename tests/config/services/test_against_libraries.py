"""The services' own libraries, which `make test-legacy` installs, each in a folder of its own."""

import json
import os
import pathlib

import pytest
import yaml

from estimator_kit.config import flags
from estimator_kit.config.services import tuning
from tests import support

pytestmark = pytest.mark.third_party

ROOT = pathlib.Path(__file__).parents[3]
SPEC = ROOT / "examples/vertex_job.yaml"

PARSE_SPEC = """
import sys
from google.cloud.aiplatform_v1.types import CustomJobSpec
print(len(CustomJobSpec.from_json(sys.argv[1]).worker_pool_specs))
"""
REPORT = """
import hypertune
hypertune.HyperTune().report_hyperparameter_tuning_metric("loss", 0.25, 7, "a/model.ckpt-7")
"""


def python_with(library, *arguments):
    folder = os.path.join(os.environ["CLOUD_LIBRARIES"], library)
    return support.python(*arguments, cwd=ROOT, PYTHONPATH=folder)


def test_the_custom_job_has_the_types_of_google_cloud_aiplatform():
    spec = yaml.safe_load(SPEC.read_text())
    done = python_with("vertex", "-c", PARSE_SPEC, json.dumps(spec))
    assert (done.returncode, done.stdout) == (0, "2\n"), done.stderr
    assert python_with("vertex", "-c", PARSE_SPEC, json.dumps(spec | {"pools": []})).returncode
    for pool in spec["workerPoolSpecs"]:
        assert flags.parse(pool["containerSpec"]["args"], "train").train_data.startswith("gs://")


def test_the_tuners_file_is_as_cloudml_hypertune_writes_it(tmp_path, monkeypatch):
    monkeypatch.setenv("CLOUD_ML_TRIAL_ID", "3")
    monkeypatch.setenv("CLOUD_ML_HP_METRIC_FILE", f"{tmp_path}/metrics")
    assert python_with("vertex", "-c", REPORT).returncode == 0
    theirs = json.loads((tmp_path / "metrics").read_text())
    tuning.MetricFile(None).report(7, "a/model.ckpt-7", {"loss": 0.25})
    ours = json.loads((tmp_path / "metrics").read_text())
    assert ours.pop("timestamp") >= theirs.pop("timestamp")
    assert list(ours.items()) == list(theirs.items())


def test_a_tpu_is_found_with_cloud_tpu_client_installed():
    tests = "tests/devices/test_cloud_tpu.py"
    check = "import sys, pytest; code = pytest.main(sys.argv[1:]); sys.modules['cloud_tpu_client']"
    done = python_with(
        "tpu", "-c", f"{check}; sys.exit(code)", "-q", "-p", "no:cacheprovider", tests
    )
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-1000:]
