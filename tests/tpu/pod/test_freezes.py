"""Pods of real processes, whose first host stops itself with SIGSTOP at a chosen place."""

import signal

import pytest

from tests import support
from tests.distribution.support import TRAIN, Job, needs_ss
from tests.tpu.pod import script

pytestmark = [pytest.mark.large, support.needs_pjrt]

FREEZES = """
import os, pkgutil, runpy, signal, sys
import estimator_kit

estimator_kit.install()
owner, name = sys.argv.pop(1).split("/")
setattr(pkgutil.resolve_name(owner), name, lambda *_, **__: signal.raise_signal(signal.SIGSTOP))
runpy.run_module("estimator_kit.train", run_name="__main__")
"""
PLACES = {
    "starting JAX": "jax.distributed/initialize",
    "a step": "estimator_kit.tpu.pjrt.weights:Weights/take_steps",
    "a save": "estimator_kit.training.loop.saving:CheckpointWriter/save",
    "an evaluation": "estimator_kit.training.evaluation.one_pass:Evaluation/run",
    "the export": "estimator_kit.training.setup:Setup/export",
}
FLAGS = ["--use-tpu", "--tpu=pjrt://cpu:1", "--model-dir=run", "--model=mlp", "--limit=32"]
FLAGS += ["--max-steps=2", "--train-batch-size=8"]


@pytest.fixture
def job(tmp_path):
    with Job(tmp_path) as job:
        yield job


def freeze_at(job, place, *flags):
    """The first host itself waits without a limit, however slow the machine is."""
    cluster = job.cluster(worker=2)
    job.start(cluster, "-c", FREEZES, PLACES[place], *FLAGS, tasks=[("worker", 0)])
    job.start(cluster, *TRAIN, *FLAGS, *flags, tasks=[("worker", 1)])
    job.wait_until_frozen("worker0")


def places_with_one_quick(chosen):
    return [x if x == chosen else pytest.param(x, marks=pytest.mark.exhaustive) for x in PLACES]


@pytest.mark.parametrize("place", places_with_one_quick("a save"))
def test_the_others_exit_with_42_after_the_stall_timeout(job, place):
    freeze_at(job, place, "--stall-timeout=10")
    assert job.exit_code("worker1") == 42
    assert "has not answered for 10 s" in job.log("worker1")


@pytest.mark.parametrize("place", places_with_one_quick("a step"))
def test_the_others_heed_sigterm_without_any_stall_timeout(job, place):
    freeze_at(job, place, "--stall-timeout=0")
    job.processes["worker1"].terminate()
    assert job.exit_code("worker1") in (-signal.SIGTERM, 128 + signal.SIGTERM)


@needs_ss
def test_a_scripts_pod_listens_on_loopback_and_outlives_no_frozen_host(job, tmp_path):
    command = ["-m", "estimator_kit.run", "--stall-timeout=10", script.__file__]
    job.start(job.cluster(worker=2), *command, "pjrt://cpu:1", tmp_path, "Dawdles")
    job.wait_until(lambda: "A loop is over" in job.log("worker1"))
    job.assert_on_loopback()
    job.processes["worker0"].send_signal(signal.SIGSTOP)
    assert job.exit_code("worker1") == 42
