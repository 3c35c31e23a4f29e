"""Turns a command line into Options."""

import argparse
import itertools
import logging
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

from estimator_kit.config import file, launch, options, rules, text
from estimator_kit.config.values import value_type
from estimator_kit.contract import UsageError, flag

_logger = logging.getLogger(__name__)

_NAMES = (*options.FIELDS, "config", "job_dir", "help")
_SWITCHES = [name for name, field in options.FIELDS.items() if value_type(field) is bool]
_PLACES = (*options.FOLDERS, "export_numbered")
_FLAG = re.compile(r"--?[A-Za-z]")


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[0].upper()}{message[1:]}. See --help.")


def parse(
    arguments: Sequence[str], program: str, say: Callable[[str], object] = lambda _: None
) -> options.Options:
    """Flags win over --config and a job service, and those over the run's own config.yaml."""
    known, unknown = _sort_out(arguments)
    typed = vars(_parser(program).parse_args(known))
    path, job_dir = typed.pop("config", None), typed.pop("job_dir", None)
    typed = ({"model_dir": job_dir} if job_dir else {}) | launch.undo_sagemaker_quirks(typed)
    given = {name: text.parse_value(name, value) for name, value in typed.items()}
    values = _over(file.load(path) if path else {}, given)
    # A run's config.yaml has a null for all that it left unset, and the folders of its machine.
    asked = {name: x for name, x in values.items() if x is not None and name not in _PLACES} | given
    values = _over(values, launch.options_of_the_service(asked, say))
    if not path and given.get("mode", "train") not in rules.TRAINING_MODES:
        values = _over(file.of_run(values.get("model_dir") or options.Options().model_dir), values)
    if unknown:
        # Names only, as a launcher's values may be secrets.
        _logger.warning("Ignoring unknown flags: %s", " ".join(unknown))
    return options.Options(**values)


def is_known(name: str) -> bool:
    return name in _NAMES or re.sub("^no_?", "", name) in _SWITCHES


def _over(weaker: Mapping[str, Any], stronger: Mapping[str, Any]) -> dict[str, Any]:
    """A setting wins over the other way to say it, too."""
    beaten = {name for pair in options.ALTERNATIVES if stronger.keys() & pair for name in pair}
    return {name: x for name, x in weaker.items() if name not in beaten} | dict(stronger)


def _sort_out(arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """Returns our flags and values in argparse's spelling, and the names of other flags."""
    known: list[str] = []
    unknown: list[str] = []
    destination = known
    for previous, argument in itertools.pairwise(["", *arguments]):
        if argument == "--":  # gcloud and absl put it before a program's own flags.
            continue
        if not _FLAG.match(argument):
            if destination is known:
                known.append(argument)
            continue
        spelling, equals, value = argument.partition("=")
        name = "help" if spelling == "-h" else text.field_name(spelling)
        negated = re.sub("^no_?", "", name)
        destination = known
        if name in _NAMES:
            known.append(flag(name) + equals + value)
        elif negated in _SWITCHES and not equals:
            known.append(f"{flag(negated)}=false")
        elif previous in unknown and not argument.startswith("--"):
            destination = unknown  # Its value, which may be a secret that starts with a dash.
        elif guesses := text.near_misses(name, _NAMES):
            choices = " or ".join(map(flag, guesses))
            raise UsageError(f"Unknown flag {spelling}. Did you mean {choices}?")
        else:
            destination = unknown
            unknown.append(spelling)
    return known, unknown


def _parser(program: str) -> argparse.ArgumentParser:
    parser = Parser(
        prog=program,
        usage="%(prog)s [FLAG ...]",
        description="Trains, evaluates and exports a model, on a CPU, a GPU or a TPU.",
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    parser.add_argument("--config", metavar="FILE", help="YAML with the same keys. Flags win.")
    parser.add_argument("--job-dir", metavar="DIR", help="A launcher's name for --model-dir.")
    for name, field in options.FIELDS.items():
        metavar, help = field.metadata["metavar"], field.metadata["help"]
        if name in _SWITCHES:
            parser.add_argument(flag(name), metavar=metavar, help=help, nargs="?", const="true")
        else:
            default = "" if field.default is None else f" Default: {field.default}."
            parser.add_argument(flag(name), metavar=metavar, help=help + default)
    return parser
