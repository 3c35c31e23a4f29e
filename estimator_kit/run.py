"""`python -m estimator_kit.run`: runs a legacy script or module unchanged."""

import importlib.util
import os
import runpy
import sys
import zipfile
from collections.abc import Callable, Mapping, Sequence
from types import ModuleType, TracebackType

from estimator_kit import installation
from estimator_kit.compat import import_hooks, versions
from estimator_kit.compat.legacy import hints, redirect
from estimator_kit.compat.legacy.ecosystem import universal_newlines
from estimator_kit.compat.legacy.ecosystem.numpy_1 import requirement
from estimator_kit.compat.legacy.python2 import choice as python2_choice
from estimator_kit.compat.legacy.python2 import loading, restart
from estimator_kit.compat.legacy.releases import written_for
from estimator_kit.compat.versions import VersionError
from estimator_kit.contract.errors import Lost, UsageError, exit_code
from estimator_kit.topology import environment

_HELP = """usage: {program} [FLAG ...] SCRIPT [ARG ...]
       {program} [FLAG ...] -m MODULE [ARG ...]

Runs code written for Estimator, with its own arguments, exit code and tracebacks.

  --tf1          give it TensorFlow 1.x and tf.contrib, rather than TensorFlow 2.x as it was at 2.15
  --written-for=RELEASE
                 give it the TensorFlow of that release: 2.0 to 2.15, or 1.15, which is --tf1
  --python2      convert the project's own files from Python 2 as they are imported
  --numpy2       accept NumPy 2's arithmetic and printing, which change some results
  --tpu=ADDRESS  serve every TPU that it asks for from this one, such as virtual://8 or pjrt://gpu
  --peer-timeout=SECONDS
                 how long to wait for the other hosts of a pjrt:// TPU (default: 1800)
  --stall-timeout=SECONDS
                 how long one of those hosts may be silent, or 0 for no limit (default: 3600)"""

_TIMEOUTS = {
    "--peer-timeout": environment.PEER_TIMEOUT,
    "--stall-timeout": environment.STALL_TIMEOUT,
}

_OUR_FILES = (__file__, redirect.__file__, import_hooks.__file__, runpy.__file__, "<frozen runpy>")
_OUR_FOLDER = os.path.dirname(loading.__file__) + os.sep


def main(arguments: Sequence[str], program: str = "python -m estimator_kit.run") -> int:
    """Reads the flags of `run`, and runs the script. Returns unless the script exits by itself."""
    words = list(arguments)
    tf1 = False
    values: dict[str, str] = {}
    while words and words[0].startswith("-") and words[0] != "-m":
        word = words.pop(0)
        name, equals, value = word.partition("=")
        if word in ("-h", "--help"):
            return _show(_HELP.format(program=program))
        if word == "--version":
            return _show(versions.own())
        if word == "--tf1":
            tf1 = True
        elif word == python2_choice.FLAG:
            python2_choice.choose()
        elif word == requirement.FLAG:
            requirement.accept_numpy_2()
        elif name in ("--written-for", "--tpu", *_TIMEOUTS):
            if words and not equals:
                value = words.pop(0)
            values[name] = value
        else:
            return _refuse(
                f"{word} is not a flag of run. Give a script, or -m and a module, and then its "
                "own flags. See --help."
            )
    try:
        release = written_for.from_flags(tf1, values.get("--written-for"))
        _put_in_the_environment(values)
        requirement.check()
    except (UsageError, VersionError) as error:
        return _refuse(error)
    if python2_choice.is_chosen():
        restart.with_fixed_hashes(arguments)
    return run_script(words, release)


def _show(text: str) -> int:
    from estimator_kit import command  # A script should find little loaded before it.

    return command.print_and_succeed(text)


def _put_in_the_environment(values: Mapping[str, str]) -> None:
    """Checks the flags' values, and sets the variables by which the script's children get them."""
    if "--tpu" in values:
        installation.send_every_tpu_to(values["--tpu"])
    for name, variable in _TIMEOUTS.items():
        if name in values:
            environment.seconds(values[name], name)
            os.environ[variable] = values[name]


def _refuse(reason: object) -> int:
    print(f"error: {reason}", file=sys.stderr)
    return 2


def run_script(
    words: list[str], release: str | None, once_installed: Callable[[], None] = lambda: None
) -> int:
    """Runs a script or module as legacy code, and returns the exit code.

    Args:
        words: what would follow `python`.
        release: the release of TensorFlow that it was written for, if one is named.
        once_installed: is called at its first import of TensorFlow.
    """

    is_module = words[:1] == ["-m"]
    installation.prepare_for_run(release, once_installed)
    try:
        _run(words[1:] if is_module else words, is_module)
    except (_CannotStart, VersionError) as error:
        return _refuse(error)
    except Lost as error:
        _refuse(error)
        return exit_code(error)
    except Exception as error:
        traceback = _without_our_frames(error.__traceback__)
        sys.excepthook(type(error), error.with_traceback(traceback), traceback)
        if hint := hints.advice(error):
            print(f"\n{hint}", file=sys.stderr)
        return 1
    return 0


class _CannotStart(UsageError):
    """There is nothing to run. Unlike a UsageError from the script, it gets no traceback."""


def _run(argv: list[str], is_module: bool) -> None:
    if not argv or argv[0].startswith("-"):
        raise _CannotStart("Give a script, or -m and a module, after any flags of run. See --help.")
    target = argv[0]
    sys.argv = argv
    # As Python would: the working folder for a module, and its own folder for a script.
    folder = os.getcwd() if is_module else os.path.dirname(os.path.realpath(target))
    if getattr(sys.flags, "safe_path", False):
        sys.path.insert(0, folder)
    else:
        sys.path[:1] = [folder]  # In place of the folder that Python put there for `run` itself.
    if is_module:
        if not _module_exists(target):
            raise _CannotStart(f"There is no module {target!r} in {folder} or on PYTHONPATH.")
        runpy.run_module(target, run_name="__main__", alter_sys=True)
    elif os.path.isfile(target) and not zipfile.is_zipfile(target):
        _run_file(os.path.abspath(target))
    elif os.path.exists(target):
        runpy.run_path(target, run_name="__main__")
    else:
        raise _CannotStart(f"{target} does not exist. For a module, put -m before its name.")


def _run_file(path: str) -> None:
    """Runs a file as `__main__`.

    Unlike `runpy.run_path`, it keeps argv as typed, and the module alive for exit handlers.
    """
    script = sys.modules["__main__"] = ModuleType("__main__")
    script.__file__ = path
    with open(path, "rb") as file:
        code = loading.compile_script(file.read(), path)
    universal_newlines.serve(code, vars(script))
    exec(code, vars(script))


def _module_exists(name: str) -> bool:
    try:
        return not name.startswith(".") and importlib.util.find_spec(name) is not None
    except ModuleNotFoundError as error:
        if f"{name}.".startswith(f"{error.name}."):
            return False
        raise  # Its package exists, and one of that package's imports failed.


def _without_our_frames(traceback: TracebackType | None) -> TracebackType | None:
    """Returns the traceback as it would be if Python itself had run the script."""
    kept: list[TracebackType] = []
    while traceback is not None:
        file = traceback.tb_frame.f_code.co_filename
        if file not in _OUR_FILES and not file.startswith(_OUR_FOLDER):
            kept.append(traceback)
        traceback = traceback.tb_next
    for entry in reversed(kept):
        traceback = TracebackType(traceback, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return traceback


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
