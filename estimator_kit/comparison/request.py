"""Turns the command line of `compare` into what it asks for."""

import math
import os
import shutil
from collections.abc import Sequence
from typing import NamedTuple

from estimator_kit import dry_run
from estimator_kit.compat.legacy.ecosystem.numpy_1 import requirement
from estimator_kit.compat.legacy.releases import written_for
from estimator_kit.config.parser import Parser
from estimator_kit.contract.errors import UsageError
from estimator_kit.topology import address_syntax


class CompareRequest(NamedTuple):
    """The parsed command line of `compare`. `script` includes the script's own arguments."""

    script: list[str]
    old_python: str | None
    release: str | None
    """The release of TensorFlow that the script was written for, if one is named."""
    numpy2: bool
    tpu: str | None
    steps: int
    tolerance: float
    report: list[str]
    json: bool
    verbose: bool
    allow_commands: bool


def parse(arguments: Sequence[str], program: str) -> CompareRequest:
    """Returns the request, or raises UsageError for a flag or a path that cannot work."""
    given = vars(_parser(program).read(arguments, has_script=True))
    release = written_for.from_flags(given.pop("tf1"), given.pop("written_for"))
    request = CompareRequest(release=release, **given)
    if request.script in ([], ["-m"]):
        raise UsageError("Give a script, or -m and a module, after the flags of compare.")
    if request.script[0] != "-m" and not os.path.exists(request.script[0]):
        raise UsageError(f"{request.script[0]} does not exist. For a module, put -m before it.")
    if not (request.old_python or request.tpu):
        raise UsageError(
            "Give --old-python to compare with the old TensorFlow, or --tpu=virtual://8 to compare "
            "a TPU with the CPU."
        )
    if request.steps < 1 or not 0 <= request.tolerance < math.inf:
        raise UsageError("--steps must be 1 or more, and --tolerance a number from 0 up.")
    for path in request.report:
        if not path.lower().endswith((".md", ".json")):
            raise UsageError(f"--report takes a name that ends in .md or .json, not {path}.")
        if os.path.isdir(path) or not os.access(os.path.dirname(path) or ".", os.W_OK):
            raise UsageError(f"--report: {path} cannot be written. Check its folder.")
    if request.old_python:
        request = request._replace(old_python=_interpreter(request.old_python))
    if request.tpu:
        request = request._replace(tpu=address_syntax.checked_backend_address(request.tpu, "--tpu"))
    return request


def _interpreter(given: str) -> str:
    """Returns the absolute path of a Python, given as a program or as an environment's folder."""
    path = os.path.expanduser(given)
    if os.path.isdir(path):
        path = os.path.join(path, "bin", "python")
    if found := shutil.which(path):
        return os.path.abspath(found)
    raise UsageError(f"--old-python: {given} is no program. Give one such as old-venv/bin/python.")


def _parser(program: str) -> Parser:
    parser = Parser(
        program,
        usage="[--old-python=PY] [--tpu=ADDRESS] [FLAG ...] {SCRIPT | -m MODULE} [ARG ...]",
        description="Runs a script on its old TensorFlow and here, up to its first call of an "
        "Estimator. Gives both the same weights, batches and random numbers, and compares "
        "variables, training, metrics and predictions. Exits with 1 if they differ.",
    )
    parser.set_defaults(script=[])
    add = parser.add_argument
    add("--old-python", metavar="PY", help="A Python with TensorFlow 1.15, or 2.x up to 2.15.")
    add("--tf1", action="store_true", help="Give the script TensorFlow 1.x here, as `run` does.")
    add("--written-for", metavar="RELEASE", help=f"{written_for.HELP} Default: the old side's.")
    add(requirement.FLAG, action="store_true", help=requirement.HELP)
    add("--tpu", metavar="ADDRESS", help="Make the new side this TPU, such as virtual://8.")
    add("--steps", type=int, default=5, metavar="N", help="Batches to use. Default: %(default)s.")
    add(
        "--tolerance",
        type=float,
        default=1e-5,
        metavar="X",
        help="The largest difference that counts as equal, relative for values above 1. "
        "Default: %(default)s.",
    )
    add(
        "--report",
        action="append",
        default=[],
        metavar="FILE",
        type=os.path.expanduser,
        help="Also write a report, to FILE.md or FILE.json. May be repeated.",
    )
    add("--json", action="store_true", help="Print the report as JSON.")
    add("--verbose", action="store_true", help="Show what the script prints.")
    dry_run.add_flag_to(parser)
    return parser
