"""Turns the command line of `compare` into what it asks for."""

import math
import os
import pathlib
import shutil
import subprocess
import sys
from collections.abc import Sequence
from typing import NamedTuple

from estimator_kit import dry_run
from estimator_kit.comparison import verdicts
from estimator_kit.compat.legacy.ecosystem.numpy_1 import requirement
from estimator_kit.compat.legacy.python2 import choice as python2_choice
from estimator_kit.compat.legacy.releases import written_for
from estimator_kit.config.parser import Parser
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import gist, listing
from estimator_kit.topology import address_syntax, launched_hosts

_SAVED_MODELS = ("saved_model.pb", "saved_model.pbtxt")


class CompareRequest(NamedTuple):
    """The parsed command line of `compare`. `script` includes the script's own arguments."""

    script: list[str]
    exports: list[str]
    """The old and the new SavedModel, to compare in place of a script."""
    old_python: str | None
    plain_graph: bool
    """Whether the old side is estimator-kit without its fast path and graph optimizer."""
    release: str | None
    """The release of TensorFlow that the script was written for, if one is named."""
    numpy2: bool
    tpu: str | None
    steps: int
    tolerance: float
    patience: float
    accept: list[str]
    record: str | None
    against: str | None
    requests: str | None
    report: list[str]
    json: bool
    verbose: bool
    allow_commands: bool
    cores: int = 0
    """Those of `tpu`."""
    hosts: int = 0
    python2: bool = False
    """Whether the script is converted from Python 2 here."""

    @property
    def is_on_a_pod(self) -> bool:
        """Whether the new side joins other processes, as it does only for `selftest`."""
        return self.hosts > 1 and address_syntax.kind(self.tpu or "") == "pjrt"


def parse(arguments: Sequence[str], program: str) -> CompareRequest:
    """Returns the request, or raises UsageError for a flag or a path that cannot work."""
    has_exports = "--exports" in _flags_before_a_script(arguments)
    given = vars(_parser(program).read(arguments, has_script=not has_exports))
    release = written_for.from_flags(given.pop("tf1"), given.pop("written_for"))
    given["accept"] = [name for names in given["accept"] for name in names.split(",") if name]
    request = CompareRequest(release=release, **given)
    if request.exports:
        if request.tpu or request.record or request.against:
            raise UsageError("--exports takes no --tpu, --record or --against.")
        request = request._replace(exports=[_saved_model(path) for path in request.exports])
    else:
        _check_script_and_sides(request)
    _check_settings(request)
    _check_outputs(request)
    if request.requests:
        request = request._replace(requests=os.path.abspath(request.requests))
    if request.old_python:
        request = request._replace(old_python=_interpreter(request.old_python))
    if request.tpu:
        cores, hosts = _cores_and_hosts(
            address_syntax.checked_backend_address(request.tpu, "--tpu")
        )
        request = request._replace(cores=cores, hosts=hosts)
    return request


def _flags_before_a_script(arguments: Sequence[str]) -> Sequence[str]:
    ends = (index for index, word in enumerate(arguments) if word == "-m" or word.endswith(".py"))
    return arguments[: next(ends, None)]


def _check_script_and_sides(request: CompareRequest) -> None:
    if request.script in ([], ["-m"]):
        raise UsageError("Give a script, or -m and a module, after the flags of compare.")
    if request.script[0] != "-m" and not os.path.exists(request.script[0]):
        raise UsageError(f"{request.script[0]} does not exist. For a module, put -m before it.")
    if not (request.old_python or request.tpu or request.against or request.plain_graph):
        raise UsageError(
            "Give --old-python to compare with the old TensorFlow, --against for a recording of "
            "it, --tpu=virtual://8 to compare a TPU with the CPU, or --plain-graph to compare the "
            "optimized graph with the script's own."
        )
    if request.plain_graph and (request.old_python or request.against):
        raise UsageError("--plain-graph is an old side, so leave out --old-python and --against.")
    if request.against and (request.old_python or request.record or request.requests):
        raise UsageError(
            "--against takes the old side and its requests from the recording, so leave out "
            "--old-python, --record and --requests."
        )


def _check_settings(request: CompareRequest) -> None:
    if request.steps < 1 or not 0 <= request.tolerance < math.inf:
        raise UsageError("--steps must be 1 or more, and --tolerance a number from 0 up.")
    if not 0 < request.patience < math.inf:
        raise UsageError("--patience must be a number of seconds above 0.")
    if unknown := [name for name in request.accept if name not in verdicts.GAPS]:
        raise UsageError(f"--accept: {unknown[0]} is none of {listing(verdicts.GAPS)}.")
    if request.requests and not os.path.isfile(request.requests):
        raise UsageError(f"--requests: {request.requests} is no file.")


def _check_outputs(request: CompareRequest) -> None:
    for path in request.report:
        if not path.lower().endswith((".md", ".json")):
            raise UsageError(f"--report takes a name that ends in .md or .json, not {path}.")
        if os.path.isdir(path) or not os.access(os.path.dirname(path) or ".", os.W_OK):
            raise UsageError(f"--report: {path} cannot be written. Check its folder.")
    folder = request.record
    if folder and os.path.lexists(folder) and (not os.path.isdir(folder) or os.listdir(folder)):
        raise UsageError(f"--record: {folder} is in use. Give a new or empty folder.")


def _saved_model(given: str) -> str:
    """Returns the absolute path of a SavedModel, or of the newest in a folder of versions."""
    folder = pathlib.Path(given).absolute()
    if folder.name in _SAVED_MODELS:
        folder = folder.parent
    versions = [path for path in folder.glob("*") if path.name.isdigit()]
    for place in [folder, *sorted(versions, key=lambda path: -int(path.name))]:
        if any((place / name).is_file() for name in _SAVED_MODELS):
            return str(place)
    raise UsageError(
        f"--exports: {given} holds no saved_model.pb. Give a local SavedModel's folder."
    )


def _interpreter(given: str) -> str:
    """Returns the absolute path of a Python, given as a program or as an environment's folder."""
    path = os.path.expanduser(given)
    if os.path.isdir(path):
        path = os.path.join(path, "bin", "python")
    if found := shutil.which(path):
        return os.path.abspath(found)
    raise UsageError(f"--old-python: {given} is no program. Give one such as old-venv/bin/python.")


def _cores_and_hosts(address: str) -> tuple[int, int]:
    """Returns a TPU's size. Another process counts real devices, which it then releases."""
    if address_syntax.kind(address) == "virtual":
        return address_syntax.virtual_cores_and_hosts(address)
    platform, count = address_syntax.pjrt_platform_and_count(address)
    if launched_hosts.find(platform):
        raise UsageError(
            f"--tpu: {address} has several hosts here, and compare runs on one. Use a single host, "
            "or virtual://N/hosts=M. `selftest` tests a pod."
        )
    if count:
        return count, 1
    code = f"import jax; print(len(jax.local_devices(backend={platform!r})))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    if done.returncode:
        cause = gist(done.stderr.strip().rpartition("\n")[2])
        raise UsageError(f"--tpu: JAX finds no device for {address}. {cause}")
    return int(done.stdout.split()[-1]), 1


def _parser(program: str) -> Parser:
    parser = Parser(
        program,
        usage="[--old-python=PY | --against=DIR] [--tpu=ADDRESS] [FLAG ...]\n"
        "           {SCRIPT [ARG ...] | -m MODULE [ARG ...] | --exports OLD NEW}",
        description="Follows a script to its end, on its old TensorFlow and here. Compares the "
        "input, starting weights, length, steps, metrics, predictions and exports of each call of "
        "an Estimator. Exits with 0 if all are equal, 1 if one differs, and 3 if a part could not "
        "be compared.",
    )
    parser.set_defaults(script=[])
    add = parser.add_argument
    path = os.path.expanduser
    add(
        "--old-python",
        metavar="PY",
        help="A Python with TensorFlow 1.15, or 2.x up to 2.15. It may be Python 2.7.",
    )
    add("--plain-graph", action="store_true", help="Make the old side ESTIMATOR_KIT_FAST=0.")
    add("--tf1", action="store_true", help="Give the script TensorFlow 1.x here, as `run` does.")
    add("--written-for", metavar="RELEASE", help=f"{written_for.HELP} Default: the old side's.")
    add(requirement.FLAG, action="store_true", help=requirement.HELP)
    add(
        python2_choice.FLAG,
        action="store_true",
        help=f"{python2_choice.HELP} Default: if the old side is 2.7.",
    )
    add("--tpu", metavar="ADDRESS", help="Make the new side this TPU, such as virtual://8.")
    add("--record", metavar="DIR", type=path, help="Keep the old side's measurements here.")
    add("--against", metavar="DIR", type=path, help="Take the old side from such a recording.")
    add(
        "--exports",
        nargs=2,
        default=[],
        metavar=("OLD", "NEW"),
        type=path,
        help="Compare two SavedModels, on --old-python if that is given.",
    )
    add(
        "--requests",
        metavar="FILE",
        type=path,
        help="Requests for exports, as JSON, .npz or .tfrecord. Default: made from the signature.",
    )
    add(
        "--accept",
        action="append",
        default=[],
        metavar="GAP,...",
        help=f"Exit with 0 in spite of these gaps: {', '.join(verdicts.GAPS)}.",
    )
    add(
        "--steps",
        type=int,
        default=5,
        metavar="N",
        help="The first batches of each call to measure. Default: %(default)s.",
    )
    add(
        "--tolerance",
        type=float,
        default=1e-5,
        metavar="X",
        help="The relative difference that counts as equal, on top of what rounding explains. "
        "Default: %(default)s.",
    )
    add(
        "--patience",
        type=float,
        default=60,
        metavar="SECONDS",
        help="How long to count an input, follow a prediction, or skip through a loop. "
        "Default: %(default)s.",
    )
    add(
        "--report",
        action="append",
        default=[],
        metavar="FILE",
        type=path,
        help="Also write a report, to FILE.md or FILE.json. May be repeated.",
    )
    add("--json", action="store_true", help="Print the report as JSON.")
    add("--verbose", action="store_true", help="Show what the script prints.")
    dry_run.add_flag_to(parser)
    return parser
