"""What the commands share: a quiet start, warnings on stderr, and exit codes."""

import contextlib
import logging
import os
import select
import signal
import sys
import traceback
from collections.abc import Callable, Iterator

from estimator_kit import installation
from estimator_kit.compat import noise
from estimator_kit.compat.legacy.ecosystem.numpy_1 import requirement
from estimator_kit.compat.legacy.python2 import choice as python2_choice
from estimator_kit.compat.versions import VersionError
from estimator_kit.config.services import sagemaker
from estimator_kit.contract.errors import EXIT_CODES, exit_code
from estimator_kit.contract.wording import gist

BROKEN_PIPE = 128 + signal.SIGPIPE
"""The exit code that a shell shows for any program whose reader has gone."""

_EXPLAINED: tuple[type[Exception], ...] = (*EXIT_CODES, VersionError)
_STDOUT_AND_STDERR = (1, 2)


def exit_code_of(work: Callable[[], int | None]) -> int:
    """Runs `work` and returns its exit code, with 0 for None.

    An expected error becomes one line on stderr. Unexpected errors keep their traceback. If the
    output's reader leaves, as `head` does, the command ends in silence.
    """
    try:
        try:
            return _run_and_explain(work)
        finally:
            if sys.stdout is not None:
                sys.stdout.flush()  # Python would do so at its exit, and could only complain.
    except BrokenPipeError:
        closed = _outputs_without_a_reader()
        if not closed:
            raise  # It is of some other pipe or socket, perhaps in the user's code.
        with open(os.devnull, "wb") as nowhere:
            for descriptor in closed:
                os.dup2(nowhere.fileno(), descriptor)
        return BROKEN_PIPE


def print_and_succeed(text: str) -> int:
    """Prints a command's whole output, such as its help, and returns the exit code."""
    return exit_code_of(lambda: print(text))


@contextlib.contextmanager
def with_tensorflow(
    verbose: bool, release: str | None = None, numpy2: bool = False, python2: bool = False
) -> Iterator[None]:
    """Loads TensorFlow for a command, and hides its log within the block unless `verbose`."""
    if numpy2:
        requirement.accept_numpy_2()
    if python2:
        python2_choice.choose()
    with contextlib.nullcontext() if verbose else noise.quiet():
        installation.install_for_command(verbose, release)
        yield


def _run_and_explain(work: Callable[[], int | None]) -> int:
    try:
        with _warnings_to_stderr():
            return work() or 0
    except _EXPLAINED as error:
        print(f"error: {error}", file=sys.stderr)
        sagemaker.report_failure(str(error))
        return 2 if isinstance(error, VersionError) else exit_code(error)
    except Exception as error:
        # The cause comes first, as SageMaker shows only the start.
        cause = f"{type(error).__name__}: {gist(str(error))}"
        sagemaker.report_failure(f"{cause}\n\n{traceback.format_exc()}")
        raise
    except KeyboardInterrupt:
        # A shell ends a script only if the command died by the signal.
        with contextlib.suppress(BrokenPipeError):
            sys.stdout.flush()
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
        return 128 + signal.SIGINT


def _outputs_without_a_reader() -> list[int]:
    """Returns the descriptors of stdout and stderr whose other end has been closed."""
    poll = select.poll()
    for descriptor in _STDOUT_AND_STDERR:
        poll.register(descriptor, select.POLLOUT)
    closed = select.POLLERR | select.POLLHUP
    return [descriptor for descriptor, events in poll.poll(0) if events & closed]


@contextlib.contextmanager
def _warnings_to_stderr() -> Iterator[None]:
    logger = logging.getLogger("estimator_kit")
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("warning: %(message)s"))
    logger.addHandler(handler)
    logger.propagate = False  # absl adds a root handler, which would print each line again.
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.propagate = True
