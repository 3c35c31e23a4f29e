"""`estimator-kit install-contrib`: gets TensorFlow 1.15's own `tf.contrib`, and old Keras."""

import contextlib
import os
import sys
from collections.abc import Sequence

from estimator_kit import command
from estimator_kit.compat.legacy.originals import unpacking, wheels
from estimator_kit.compat.legacy.originals.old_keras import choice, published
from estimator_kit.compat.legacy.originals.wheels import Bundle
from estimator_kit.config.parser import Parser
from estimator_kit.console import say
from estimator_kit.contract.errors import UsageError

_DESCRIPTION = """Downloads the wheels of TensorFlow 1.15.5, its Estimator and standalone Keras
(109 MiB) with pip or uv, and unpacks their Python, with tf.contrib, into your cache or the folder
that ESTIMATOR_KIT_CONTRIB names. It takes Keras 2.2.4, 2.3.1, and the release that the project in
the working folder pins. Running it again repairs files that are missing or damaged."""


def main(arguments: Sequence[str], program: str = "python -m estimator_kit.install_contrib") -> int:
    """Unpacks each bundle unless it is there and whole, and returns the exit code."""
    parser = Parser(program, "[--from WHEEL ...] [--also RELEASE ...]", _DESCRIPTION)
    parser.add_argument(
        "--from",
        action="extend",
        nargs="+",
        default=[],
        dest="wheels",
        metavar="WHEEL",
        help="Download nothing, and take the wheels from these files or this folder.",
    )
    parser.add_argument(
        "--also",
        action="extend",
        nargs="+",
        default=[],
        metavar="RELEASE",
        help="Further releases, such as keras==2.1.6 or keras_applications==1.0.6.",
    )

    def install() -> None:
        given = parser.read(arguments)
        _install(given.wheels, given.also)

    return command.exit_code_of(install)


def _install(given: Sequence[str], also: Sequence[str]) -> None:
    known = [wheels.tensorflow(), *published.every_bundle()]
    required = [wheels.tensorflow(), *_named_bundles(also)]
    usual = [*choice.usual_bundles(), *_pinned_bundles()]
    archives = unpacking.checked(given, known) if given else None
    for bundle in known:
        is_given = archives is not None and archives.keys() >= set(bundle.digests.values())
        if not (is_given or bundle in required or bundle in usual or bundle.folder.exists()):
            continue
        if bundle.is_whole():
            say(f"{bundle.title} is already in {bundle.folder}")
        elif archives is None or is_given or bundle in required:
            unpacking.install(bundle, archives)
            say(f"Unpacked {bundle.title} into {bundle.folder}")
        else:
            say(f"Left out {bundle.title}, which this gets: pip {bundle.pip_arguments}")


def _named_bundles(requirements: Sequence[str]) -> list[Bundle]:
    """Returns the bundles that `--also` names. A release of Keras brings its companions."""
    named = [choice.parse(each, "--also") for each in requirements]
    return [bundle for each in named for bundle in choice.of_one(*each).bundles()]


def _pinned_bundles() -> list[Bundle]:
    with contextlib.suppress(UsageError):  # It is reported if the project imports Keras.
        return choice.for_project([os.curdir]).bundles()
    return []


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
