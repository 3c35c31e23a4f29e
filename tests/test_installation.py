"""Holds each way in to the scopes that the patches declare."""

import json

import pytest

from tests import forking, support

REPORT = """
import json
import tensorflow
from estimator_kit.compat import patches

print(json.dumps([
    [each.scope.name, each.target, each.state.name != "NOT_APPLIED", each.on_demand]
    for each in patches.every()
    if each.applies
]))
"""
INSTALL = "import estimator_kit; estimator_kit.install(tf1={})\n"
COMMAND = "from estimator_kit import command; command.with_tensorflow(False).__enter__()\n"
RUN = ["-m", "estimator_kit.run"]
OF_A_SCRIPT = {"INSTALL", "LEGACY", "RUN"}


def assert_gets(done, whole, in_part=()):
    """Asserts that the process got all of some scopes, a part of others, and nothing else.

    Every way in gets a part of BACKEND: the patches that recognize an address.
    """
    lines = (done.stdout + done.stderr).splitlines()
    reports = [line for line in lines if line.startswith('[["')]
    assert len(reports) == 1, done.stderr
    found = json.loads(reports[0])
    applied_scopes = {scope for scope, _, is_applied, _ in found if is_applied}
    assert applied_scopes == {*whole, *in_part, "BACKEND"}
    left_out = [
        target
        for scope, target, is_applied, on_demand in found
        if scope in whole and not (is_applied or on_demand)
    ]
    assert left_out == []


@pytest.mark.parametrize(
    ("tf1", "scopes"), [(False, {"INSTALL"}), (True, {"INSTALL", "LEGACY", "TF1", "RELEASE"})]
)
def test_install(tf1, scopes):
    assert_gets(forking.python("-c", INSTALL.format(tf1) + REPORT), scopes)


def test_a_command():
    assert_gets(support.python("-c", COMMAND + REPORT), {"INSTALL", "COMMAND"})


@pytest.mark.parametrize(
    ("flags", "more"),
    [
        ([], {"TF2"}),
        (["--written-for=2.0", "--python2"], {"TF2", "RELEASE", "PYTHON2"}),
        (["--tf1", "--tpu=virtual://2"], {"TF1", "RELEASE", "RUN_ON_TPU"}),
    ],
)
def test_run(tmp_path, flags, more):
    (tmp_path / "report.py").write_text(REPORT)
    done = forking.python(*RUN, *flags, "report.py", cwd=tmp_path)
    assert_gets(done, OF_A_SCRIPT | more, in_part={"FAST"})


@pytest.mark.parametrize(
    ("value", "more"), [("tf2", {"TF2"}), ("tf1,inherited", {"TF1", "RELEASE"})]
)
def test_the_environment_variable(value, more):
    done = support.python("-c", REPORT, ESTIMATOR_KIT=value)
    assert_gets(done, OF_A_SCRIPT | {"ENVIRONMENT"} | more, in_part={"FAST"})


def test_check_with_a_script(tmp_path):
    (tmp_path / "report.py").write_text(REPORT)
    done = support.python("-m", "estimator_kit.check", "report.py", cwd=tmp_path)
    whole = OF_A_SCRIPT | {"TF2", "RUN_ON_TPU", "GUARD"}
    assert_gets(done, whole, in_part={"FAST", "CHECK", "COMMAND"})
