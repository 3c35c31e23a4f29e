"""Turns the command line of `selftest` into what it asks for. Imports no TensorFlow."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from estimator_kit.config.parser import Parser
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.lists import split_commas
from estimator_kit.topology import address_syntax

PROGRAMS = ("dense", "convolution", "attention", "recurrence", "masking", "outside")
"""Each is a function in `networks`."""


class SelftestRequest(NamedTuple):
    """The parsed command line of `selftest`."""

    tpu: str
    programs: list[str]
    tolerance: float
    timeout: float
    json: bool
    verbose: bool


def parse(arguments: Sequence[str], program: str) -> SelftestRequest:
    """Returns the request, or raises UsageError."""
    given = _parser(program).read(arguments)
    if address_syntax.kind(given.tpu) not in ("pjrt", "virtual"):
        raise UsageError(
            "--tpu must name the devices to test: pjrt://gpu, pjrt://tpu, pjrt://cpu:N or "
            "virtual://N."
        )
    address_syntax.checked_backend_address(given.tpu, "--tpu")
    names = split_commas(given.programs)
    if not names or set(names) - set(PROGRAMS):
        raise UsageError(f"--programs takes some of {','.join(PROGRAMS)}, not {given.programs!r}.")
    if not (0 < given.timeout < math.inf and 0 < given.tolerance < math.inf):
        raise UsageError("--timeout and --tolerance must be numbers above 0.")
    given.programs = [name for name in PROGRAMS if name in names]
    return SelftestRequest(**vars(given))


def _parser(program: str) -> Parser:
    parser = Parser(
        program,
        usage="--tpu=ADDRESS [FLAG ...]",
        description="Trains, evaluates, resumes and exports a few small programs on an address, "
        "and compares each with the CPU. On a pod, start it on every host. Exits with 0 if all "
        "are equal, 1 if one differs, and 3 if one crashes or hangs.",
    )
    add = parser.add_argument
    add("--tpu", metavar="ADDRESS", default="", help="The devices, such as pjrt://gpu.")
    add("--programs", metavar="NAME,...", default=",".join(PROGRAMS), help="Default: %(default)s.")
    add(
        "--tolerance",
        type=float,
        default=1e-3,  # An accelerator's exp, log and tanh are coarser than a CPU's.
        metavar="X",
        help="The relative difference that counts as equal. Default: %(default)s.",
    )
    add(
        "--timeout",
        type=float,
        default=300,
        metavar="SECONDS",
        help="How long to wait for one program, or for the other hosts. Default: %(default)s.",
    )
    add("--json", action="store_true", help="Print the report as JSON.")
    add("--verbose", action="store_true", help="Show what the programs print.")
    return parser
