"""What the tests of `compare` share."""

import os
import pathlib

import pytest

PROGRAMS = pathlib.Path(__file__).with_name("programs")
OLD = f"--old-python={os.environ.get('OLD_PYTHON')}"


def program(name):
    return str(PROGRAMS / f"{name}.py")


def needs_1_15(test):
    reason = "OLD_PYTHON names no TensorFlow 1.15"
    return pytest.mark.third_party(
        pytest.mark.skipif(not os.environ.get("OLD_PYTHON"), reason=reason)(test)
    )


def subjects(report, verdict):
    return {each["subject"] for each in report["checks"] if each["verdict"] == verdict}


def detail(report, subject, verdict="differs"):
    checks = report["checks"]
    return next(x["detail"] for x in checks if (x["subject"], x["verdict"]) == (subject, verdict))
