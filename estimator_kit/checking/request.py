"""Turns the command line of `check` into what it asks for. Imports no TensorFlow."""

import argparse
from collections.abc import Sequence
from typing import Any, NamedTuple

from estimator_kit import dry_run
from estimator_kit.compat.legacy.ecosystem.numpy_1 import requirement
from estimator_kit.compat.legacy.python2 import choice as python2_choice
from estimator_kit.compat.legacy.releases import written_for
from estimator_kit.config import flags
from estimator_kit.config.parser import Parser
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.lists import split_commas
from estimator_kit.contract.wording import flag
from estimator_kit.tpu.xla.compiler import Hardware
from estimator_kit.tpu.xla.gpu_types import GpuType
from estimator_kit.tpu.xla.tpu_types import TpuType

GRAPHS = {"train": "train", "eval": "eval", "predict": "infer"}
"""Each graph's name here, and Estimator's mode for it."""


class CheckRequest(NamedTuple):
    """The parsed command line of `check`. It holds a script or the train command's flags."""

    hardware: list[Hardware]
    """The types of TPU and GPU to compile for."""
    graphs: list[str]
    find_batch_size: bool
    json: bool
    release: str | None
    """The release of TensorFlow that the script was written for, if one is named."""
    numpy2: bool
    python2: bool
    allow_commands: bool
    script: list[str]
    tpu: str | None
    """The address that replaces whichever TPU the script asks for."""
    train_flags: dict[str, Any]


def parse(arguments: Sequence[str], program: str) -> CheckRequest:
    """Returns the request, or raises UsageError for flags that do not go together."""
    parser = _parser(program)
    own = vars(parser.parse_args([]))
    given = argparse.Namespace(**flags.read(parser, arguments, has_script=True))
    train_flags = {name: value for name, value in vars(given).items() if name not in own}
    tpu = train_flags.pop("tpu", None) if given.script else None
    release = train_flags.pop("written_for", None) if given.script else None
    if given.script and train_flags:
        raise UsageError(
            f"{flag(next(iter(train_flags)))} is a flag of train. Put a script's own after it."
        )
    hardware: list[Hardware] = [TpuType.parse(name) for name in _names(given.tpu_type)]
    hardware += [GpuType.parse(name) for name in _names(given.gpu_type)]
    graphs = split_commas(given.graphs)
    if not graphs or set(graphs) - GRAPHS.keys():
        raise UsageError(f"--graphs takes some of {','.join(GRAPHS)}, not {given.graphs!r}.")
    if given.find_batch_size and not (hardware and "train" in graphs):
        raise UsageError(
            "--find-batch-size needs the train graph, and a --tpu-type such as v5e-8 or a "
            "--gpu-type such as h100-8."
        )
    if given.tf1 and not given.script:
        train_flags["tf1"] = "true"
    if given.numpy2 and not given.script:
        train_flags["numpy2"] = "true"
    if given.python2 and not given.script:
        train_flags["python2"] = "true"
    return CheckRequest(
        hardware=list(dict.fromkeys(hardware)),
        graphs=[name for name in GRAPHS if name in graphs],
        find_batch_size=given.find_batch_size,
        json=given.json,
        release=written_for.from_flags(given.tf1, release),
        numpy2=given.numpy2,
        python2=given.python2,
        allow_commands=given.allow_commands,
        script=given.script,
        tpu=tpu,
        train_flags=train_flags,
    )


def _names(values: list[str]) -> list[str]:
    """Splits a flag's values at commas. An empty one stays, to be refused as an unknown type."""
    return [name for value in values for name in split_commas(value) or [value]]


def _parser(program: str) -> Parser:
    parser = Parser(
        program,
        usage="[FLAG ...] [TRAIN_FLAG ...]\n"
        "       %(prog)s [FLAG ...] [--tf1 | --written-for=RELEASE] [--tpu=ADDRESS] "
        "{SCRIPT | -m MODULE} [ARG ...]",
        description="Tells whether a model will run on a TPU or on pjrt://gpu, and whether it will "
        "fit. Takes the train command's flags, or runs a script up to its first call of a "
        "TPUEstimator. Trains nothing. Exits with 1 if there are errors.",
    )
    flags.add_to(parser, are_listed=False)
    parser.set_defaults(script=[])
    add = parser.add_argument
    add(
        "--tpu-type",
        metavar="TYPE,...",
        action="append",
        default=[],
        help="Compile for these, such as v3-8,v5e-8. Needs the extra `xla`, and no TPU.",
    )
    add(
        "--gpu-type",
        metavar="TYPE,...",
        action="append",
        default=[],
        help="Compile for these, such as l4-1,h100-8. Needs the extra `gpu-compiler`, and no GPU.",
    )
    add("--find-batch-size", action="store_true", help="Find the largest training batch that fits.")
    add("--graphs", metavar="NAME,...", default=",".join(GRAPHS), help="Default: %(default)s.")
    add("--json", action="store_true", help="Print the report as JSON.")
    add("--tf1", action="store_true", help="Give your code TensorFlow 1.x and tf.contrib.")
    add(requirement.FLAG, action="store_true", help=requirement.HELP)
    add(python2_choice.FLAG, action="store_true", help=python2_choice.HELP)
    dry_run.add_flag_to(parser)
    return parser
