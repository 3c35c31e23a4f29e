"""`python -m estimator_kit.info`: shows the installation, its patches, or a folder's contents."""

import argparse
import platform
import sys
from collections.abc import Sequence

from estimator_kit import command
from estimator_kit.compat import patches, versions
from estimator_kit.compat.legacy.ecosystem.numpy_1 import requirement
from estimator_kit.compat.legacy.originals import wheels
from estimator_kit.compat.legacy.originals.old_keras import published
from estimator_kit.config.parser import Parser
from estimator_kit.console import say

_PACKAGES = ("tf-keras", "tensorflow-estimator", "keras", "numpy", "protobuf")
_EXTRAS = {
    "jax": "jax",
    "xla": "libtpu",
    "gpu-compiler": "jax-cuda12-plugin",
    "contrib": "tf-slim",
    "cloud-tpu": "cloud-tpu-client",
}


def main(arguments: Sequence[str], program: str = "python -m estimator_kit.info") -> int:
    """Prints what the arguments ask for, and returns the exit code."""
    parser = Parser(program, "[--patches | DIR]", "Shows the versions, and what is installed.")
    add = parser.add_mutually_exclusive_group().add_argument
    add("folder", nargs="?", metavar="DIR", help="Show what a model directory or an export holds.")
    add("--patches", action="store_true", help="List and check the patches to TensorFlow.")
    return command.exit_code_of(lambda: _show(parser.read(arguments)))


def _show(given: argparse.Namespace) -> None:
    if given.folder is None and not given.patches:
        _show_versions()
        return
    with command.with_tensorflow(verbose=False):
        from estimator_kit import inventory

        if given.patches:
            _show_patches()
        else:
            say("\n".join(inventory.describe(given.folder)))


def _show_versions() -> None:
    """Lists the installed packages. It imports no TensorFlow, and so works where that is broken."""
    say(f"{versions.own()}\nPython {platform.python_version()}, at {sys.executable}")
    builds = [name for name in versions.TENSORFLOW_BUILDS if versions.installed(name)]
    for name in (*builds, *_PACKAGES):
        say(f"{name} {versions.installed(name) or 'is not installed'}")
    for extra, name in _EXTRAS.items():
        say(f"{name} {versions.installed(name) or 'is not installed'} (the extra {extra})")
    place = f"in {wheels.folder()}" if wheels.is_installed() else "not installed"
    say(f"TensorFlow 1.15's tf.contrib is {place} ({wheels.COMMAND})")
    say(requirement.state())
    unpacked = [each.title for each in published.every_bundle() if each.is_installed()]
    say(f"Unpacked of old Keras: {', '.join(unpacked) or 'nothing'}")
    versions.check()


def _show_patches() -> None:
    """Lists each patch with its state, and then raises VersionError if any target is missing."""
    problems = []
    # Looking for a target imports its module, and so could apply a patch that waits for it.
    states = {patch: patch.state for patch in patches.every()}
    for patch, state in states.items():
        when = f"{patch.scope.value}, on TensorFlow {patch.releases}"
        here = f"In this process: {state.value.lower()}"
        say(f"{patch.target}\n    {patch.reason}.\n    {when}.\n    {here}.".replace("`", ""))
        try:
            if patch.applies:
                patch.owners()
        except versions.VersionError as error:
            problems.append(str(error))
    if problems:
        raise versions.VersionError("\n".join(problems))
    say("Every patch for this TensorFlow has found its target.")


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
