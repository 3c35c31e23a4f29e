"""`selftest` on CPU devices, which stand where an accelerator would."""

import json

import pytest

from estimator_kit import selftest
from estimator_kit.selftesting.request import PROGRAMS
from tests import support
from tests.distribution.support import Job

pytestmark = support.needs_pjrt

COMMAND = ["-m", "estimator_kit", "selftest"]
STAGES = {"Train", "Evaluate", "Resume", "Export"}
# A faulty runtime, for every process that has a TPU.
FAULT = """
import sys
from estimator_kit.compat import import_hooks

def spoil(module):
    real = module.Launch._take_batches
    def take(launch, count):
        {}
    module.Launch._take_batches = take

import_hooks.after_import("estimator_kit.tpu.pjrt.launch", spoil)
"""


def with_fault(tmp_path, body, *flags):
    (tmp_path / "sitecustomize.py").write_text(FAULT.format(body))
    arguments = [*COMMAND, "--tpu=pjrt://cpu:2", "--programs=dense", *flags]
    return support.python(*arguments, PYTHONPATH=f"{tmp_path}:{support.ROOT}")


@pytest.mark.large
@pytest.mark.exhaustive
@pytest.mark.timeout(900)
def test_all_programs_are_equal_and_the_folder_stays_empty(tmp_path):
    done = support.python(*COMMAND, "--tpu=pjrt://cpu:2", cwd=tmp_path, PYTHONPATH=support.ROOT)
    assert done.returncode == 0, done.stdout + done.stderr
    rows = {line.split()[0]: line.split() for line in done.stdout.splitlines() if line}
    for program in PROGRAMS:
        assert max(map(float, rows[program][1:6])) < 1e-4
    assert not list(tmp_path.iterdir())


@pytest.mark.exhaustive
@pytest.mark.large
def test_a_pod_needs_no_shared_folder(tmp_path):
    with Job(tmp_path) as job:
        flags = ["--tpu=pjrt://cpu:2", "--programs=masking", "--json"]
        job.start(job.cluster(worker=2), *COMMAND, *flags)
        job.expect()
    for host in job.processes:
        log = job.log(host)
        report = json.loads(log[log.index("{") :])
        assert (report["verdict"], report["cores"], report["hosts"]) == ("equal", 4, 2)
        assert {"tensorflow", "jax"} <= report["packages"].keys()
        (program,) = report["programs"].values()
        assert {check["stage"] for check in program["checks"]} >= STAGES
        assert 0 < program["step_seconds"] < program["start_seconds"]


@pytest.mark.large
def test_devices_that_compute_wrongly_are_found(tmp_path):
    done = with_fault(
        tmp_path, "return [x * 1.01 if x.ndim > 2 else x for x in real(launch, count)]"
    )
    assert done.returncode == 1, done.stdout + done.stderr
    assert "dense, train, updates: differs" in done.stdout
    assert "Devices: 2 on 1 host: cpu" in done.stdout
    assert done.stdout.endswith("Not equal: dense. Put this report in a bug report.\n")


@pytest.mark.large
def test_a_hang_ends_with_its_place(tmp_path):
    done = with_fault(tmp_path, "__import__('time').sleep(600)", "--timeout=10")
    assert done.returncode == 3, done.stdout + done.stderr
    assert "They hung for 10 s" in done.stdout
    assert "in take" in done.stdout


def test_an_address_without_devices_is_refused(capsys):
    assert selftest.main(["--tpu=pjrt://gpu"]) == 2
    assert "JAX finds no device for pjrt://gpu" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ([], "--tpu must name"),
        (["--tpu=grpc://127.0.0.1:1"], "--tpu must name"),
        (["--tpu=pjrt://gpu:2"], "not a PJRT address"),
        (["--tpu=virtual://2", "--programs=bert"], "takes some of dense,"),
        (["--tpu=virtual://2", "--timeout=0"], "above 0"),
    ],
)
def test_bad_flags(capsys, flags, words):
    assert selftest.main(flags) == 2
    assert words in capsys.readouterr().err
