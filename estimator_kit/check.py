"""`python -m estimator_kit.check`: will this run on a TPU, and will it fit?"""

import contextlib
import functools
import importlib.util
import json
import os
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NoReturn

from estimator_kit import command, dry_run, installation, run
from estimator_kit.checking.report import Report
from estimator_kit.checking.request import CheckRequest, parse
from estimator_kit.compat import noise, settings
from estimator_kit.compat.guard import overlay, start
from estimator_kit.compat.legacy.ecosystem.numpy_1 import requirement
from estimator_kit.compat.legacy.python2 import choice as python2_choice
from estimator_kit.config import flags
from estimator_kit.contract.errors import UsageError
from estimator_kit.process import termination
from estimator_kit.topology import address_syntax

if TYPE_CHECKING:
    from estimator_kit.checking.workload import Workload

_GUARDED = """import sys
sys.path[:] = sys.argv[2:]
from estimator_kit import check
check.guarded_main(sys.argv[1])"""


class _Stop(BaseException):
    """Ends the script. It is no Exception, so the script's `except Exception` lets it pass."""


def main(arguments: Sequence[str], program: str = "python -m estimator_kit.check") -> int:
    """Runs the check in a process of its own, under the guard on the user's files."""
    return command.exit_code_of(lambda: _run_guarded(arguments, program))


def _run_guarded(arguments: Sequence[str], program: str) -> int:
    request = parse(arguments, program)
    with termination.temporary_folder() as scratch:
        guard = dry_run.settings(scratch / "files", request.allow_commands)
        if not request.script and flags.to_options(request.train_flags).pretrained:
            guard["unguarded"] = _cache_of_pretrained_models()
        given = json.dumps([guard, list(arguments), program])
        code = dry_run.run([sys.executable, "-c", _GUARDED, given, *sys.path], scratch / "files")
    return code if code >= 0 else 128 - code  # As a shell reports a death by a signal.


def _cache_of_pretrained_models() -> list[str]:
    """Returns the folders that let a download last, for the training that follows the check."""
    if not importlib.util.find_spec("huggingface_hub"):
        return []
    from huggingface_hub import constants

    folders = [constants.HF_HOME, constants.HF_HUB_CACHE]
    for folder in folders:
        with contextlib.suppress(OSError):
            os.makedirs(folder, exist_ok=True)
    return list(filter(os.path.isdir, folders))


def guarded_main(given: str) -> NoReturn:
    """Turns the guard on and checks, in the process that `main` starts.

    The process then ends at once, whatever threads a script has left.
    """
    guard, arguments, program = json.loads(given)
    start.guard(**guard)
    code = in_this_process(arguments, program)
    sys.stdout.flush()
    os._exit(code)


def in_this_process(arguments: Sequence[str], program: str = "check") -> int:
    """Checks, prints the report and returns the exit code. Nothing here guards any file."""
    settings.keep_jax_on_the_cpu()
    return command.exit_code_of(lambda: _check(parse(arguments, program)))


def _check(request: CheckRequest) -> int:
    report = Report()
    with _output_to_stderr():
        if request.script:
            _check_script(request, report)
        else:
            _check_flags(request, report)
    print(overlay.with_paths_as_shown(report.as_json() if request.json else report.as_text()))
    return 0 if report.is_ready else 1


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def _check_flags(request: CheckRequest, report: Report) -> None:
    """Checks the job that `train` would make from these flags."""
    options = flags.to_options(request.train_flags)
    with command.with_tensorflow(options.verbose, options.release, options.numpy2, options.python2):
        from estimator_kit.checking import checker, from_flags

        checker.check(from_flags.workload(options, report), request, report, _say)


def _check_script(request: CheckRequest, report: Report) -> None:
    """Runs the script up to its first call of a TPUEstimator, and checks that call."""
    has_stopped = False
    failure: Exception | None = None

    def stop(error: Exception | None) -> NoReturn:
        """Ends the script. One with a bare `except` may come again, and the first outcome holds."""
        nonlocal has_stopped, failure
        if not has_stopped:
            has_stopped, failure = True, error
        raise _Stop

    def refuse(reason: str) -> NoReturn:
        stop(UsageError(reason))

    def check(workload: "Workload") -> NoReturn:
        """Checks from inside the script's call, as its files and settings may not outlive that."""
        from estimator_kit.checking import checker

        try:
            with noise.quiet():
                if not has_stopped:
                    checker.check(workload, request, report, _say)
        except Exception as error:
            stop(error)
        stop(None)

    def intercept(patches: contextlib.ExitStack) -> None:
        from estimator_kit.checking import from_script

        patches.enter_context(from_script.intercepted(report, request.tpu, check, refuse))

    if request.numpy2:
        requirement.accept_numpy_2()
    if request.python2:
        python2_choice.choose()
    requirement.check()
    noise.quiet_native_log()
    is_virtual = address_syntax.kind(request.tpu or "") == "virtual"
    installation.send_every_tpu_to(request.tpu if request.tpu and is_virtual else "virtual://8")
    code: object = 0
    with contextlib.ExitStack() as patches, contextlib.suppress(_Stop):
        try:
            code = run.run_script(
                request.script, request.release, functools.partial(intercept, patches)
            )
        except SystemExit as ending:
            code = ending.code
    if not has_stopped:
        how = f"failed ({code}) before it called" if code else "ended without calling"
        raise UsageError(f"The script {how} a TPUEstimator's train, evaluate or predict.")
    if failure:
        raise failure


@contextlib.contextmanager
def _output_to_stderr() -> Iterator[None]:
    """Leaves stdout to the report, whatever the user's code and its children print."""
    sys.stdout.flush()
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
