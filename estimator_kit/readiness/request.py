"""Turns the command line of `check` into what it asks for. Imports no TensorFlow."""

import argparse
from collections.abc import Sequence
from typing import NamedTuple

from estimator_kit.common.lists import split_commas
from estimator_kit.config import flags, text
from estimator_kit.contract import UsageError, flag
from estimator_kit.tpu.xla.tpu_types import TpuType

GRAPHS = {"train": "train", "eval": "eval", "predict": "infer"}
"""Each graph's name here, and Estimator's mode for it."""

_WITH_VALUES = ("tpu_type", "graphs")
_OWN = (*_WITH_VALUES, "find_batch_size", "json", "tf1", "help")


class CheckRequest(NamedTuple):
    tpus: list[TpuType]
    graphs: list[str]
    find_batch_size: bool
    json: bool
    tf1: bool
    script: list[str]
    train_flags: list[str]


def parse(arguments: Sequence[str], program: str) -> CheckRequest:
    own, rest, is_script = _sort_out(list(arguments))
    given = _parser(program).parse_args(own)
    tpus = [TpuType.parse(name) for each in given.tpu_type for name in split_commas(each) or [each]]
    graphs = split_commas(given.graphs)
    if not graphs or set(graphs) - GRAPHS.keys():
        raise UsageError(f"--graphs takes some of {','.join(GRAPHS)}, not {given.graphs!r}.")
    if given.find_batch_size and not (tpus and "train" in graphs):
        raise UsageError(
            "--find-batch-size needs a --tpu-type, such as v5e-8, and the train graph."
        )
    if given.tf1 and not is_script:
        raise UsageError("--tf1 is for a script. Give one after it, or -m and a module.")
    return CheckRequest(
        tpus=list(dict.fromkeys(tpus)),
        graphs=[name for name in GRAPHS if name in graphs],
        find_batch_size=given.find_batch_size,
        json=given.json,
        tf1=given.tf1,
        script=rest if is_script else [],
        train_flags=[] if is_script else rest,
    )


def _sort_out(pending: list[str]) -> tuple[list[str], list[str], bool]:
    """All that follows a script is the script's own."""
    own: list[str] = []
    rest: list[str] = []
    while pending:
        if not rest and (pending[0] == "-m" or not pending[0].startswith("-")):
            return own, pending, True
        spelling, equals, value = (argument := pending.pop(0)).partition("=")
        name = "help" if spelling == "-h" else text.field_name(spelling)
        if not argument.startswith("-"):
            rest.append(argument)
        elif name in _OWN:
            own.append(flag(name) + equals + value)
            own += [pending.pop(0)] if name in _WITH_VALUES and pending and not equals else []
        elif not flags.is_known(name) and (guesses := text.near_misses(name, _OWN)):
            raise UsageError(f"Unknown flag {spelling}. Did you mean {flag(guesses[0])}?")
        else:
            rest.append(argument)
    return own, rest, False


def _parser(program: str) -> argparse.ArgumentParser:
    parser = flags.Parser(
        prog=program,
        usage="%(prog)s [FLAG ...] [TRAIN_FLAG ...]\n"
        "       %(prog)s [FLAG ...] [--tf1] {SCRIPT | -m MODULE} [ARG ...]",
        description="Tells whether a model will run on a TPU, and whether it will fit. Takes the "
        "train command's flags, or runs a script up to its first call of a TPUEstimator. Trains "
        "nothing. Exits with 1 if there are errors.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add(
        "--tpu-type",
        metavar="TYPE,...",
        action="append",
        default=[],
        help="Compile for these, such as v3-8,v5e-8. Needs the extra `xla`, and no TPU.",
    )
    add("--find-batch-size", action="store_true", help="Find the largest training batch that fits.")
    add("--graphs", metavar="NAME,...", default=",".join(GRAPHS), help="Default: %(default)s.")
    add("--json", action="store_true", help="Print the report as JSON.")
    add("--tf1", action="store_true", help="Give the script TensorFlow 1.x and tf.contrib.")
    return parser
