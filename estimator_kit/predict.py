"""`python -m estimator_kit.predict`: writes a model's predictions for a data set."""

import argparse
import sys
from collections.abc import Sequence
from typing import Any

from estimator_kit import command
from estimator_kit.compat.legacy.ecosystem.numpy_1 import requirement
from estimator_kit.compat.legacy.python2 import choice as python2_choice
from estimator_kit.compat.legacy.releases import written_for
from estimator_kit.config.parser import Parser


def main(arguments: Sequence[str], program: str = "python -m estimator_kit.predict") -> int:
    """Writes the predictions, and returns the exit code."""
    try:
        return command.exit_code_of(lambda: _predict(_parse(arguments, program)))
    except BrokenPipeError:  # `--output` may name a pipe too.
        return command.BROKEN_PIPE


def _predict(given: argparse.Namespace) -> None:
    release = written_for.from_flags(given.tf1, given.written_for)
    with command.with_tensorflow(given.verbose, release, given.numpy2, given.python2):
        from estimator_kit.prediction import batch
        from estimator_kit.process import memory

        advice = "Lower --batch-size, or run it with more memory."
        with memory.shortage_explained("prediction", advice):
            batch.predict(given)


def _parse(arguments: Sequence[str], program: str) -> argparse.Namespace:
    description = "Writes one row of predictions per example, in the order of the data."
    parser = Parser(program, "--model-dir=DIR --data=DATA [FLAG ...]", description)

    def add(name: str, metavar: str, help: str, **more: Any) -> None:
        parser.add_argument(name, metavar=metavar, help=help, **more)

    add("--model-dir", "DIR", "A model directory, an export, or a folder of them.", required=True)
    add("--data", "DATA", "Anything that --train-data takes. It needs no labels.", required=True)
    add("--output", "FILE", "Where the rows go. Default: stdout.")
    add("--output-format", "NAME", "jsonl or csv. Default: by --output.", choices=("jsonl", "csv"))
    add("--outputs", "NAMES", "The predictions to write. Default: all.")
    add("--keep-columns", "NAMES", "Columns or features to copy to each row, such as an id.")
    add("--checkpoint", "WHICH", "best, latest, a step or a path. Default: as for an export.")
    add("--signature", "NAME", "The export's signature. Default: serving_default.")
    add("--batch-size", "N", "Examples that run at a time. Default: 64.", type=_count, default=64)
    add("--data-format", "NAME", "As in training. Default: detected.")
    add("--split", "NAME", "Of an .npz file with several. Default: eval.", default="eval")
    add("--encoding", "NAME", "Of a table or text, such as cp1251. Default: detected.")
    add("--column-names", "NAMES", "Of a table without a header. Default: as in training.")
    add("--date-order", "NAME", "dmy or mdy, for dates such as 01/02/2024. Default: detected.")
    add("--decimal-mark", "NAME", "point or comma, in a CSV. Default: detected.")
    add("--limit", "N", "Predict only N examples.", type=_count)
    skip = "Skip and count bad records, rows and images. They get no row."
    parser.add_argument("--skip-bad-records", action="store_true", help=skip)
    parser.add_argument("--tf1", action="store_true", help="Give your functions TensorFlow 1.x.")
    add("--written-for", "RELEASE", written_for.HELP)
    parser.add_argument(requirement.FLAG, action="store_true", help=requirement.HELP)
    parser.add_argument(python2_choice.FLAG, action="store_true", help=python2_choice.HELP)
    parser.add_argument("--verbose", action="store_true", help="Show TensorFlow's own log.")
    return parser.read(arguments)


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"give a whole number from 1 up, not {text!r}")
    return int(text)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
