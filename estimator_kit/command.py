"""What the commands share: a quiet start, warnings on stderr, and exit codes."""

import contextlib
import logging
import signal
import sys
import traceback
from collections.abc import Callable, Iterator

from estimator_kit.compat import noise
from estimator_kit.compat.speed import machine
from estimator_kit.compat.versions import VersionError
from estimator_kit.config.services import sagemaker
from estimator_kit.contract.errors import EXIT_CODES, exit_code
from estimator_kit.contract.wording import gist
from estimator_kit.installation import install

_EXPLAINED: tuple[type[Exception], ...] = (*EXIT_CODES, VersionError)


def exit_code_of(work: Callable[[], object]) -> int:
    """An error that we cannot explain keeps its traceback."""
    try:
        with _warnings_to_stderr():
            work()
    except _EXPLAINED as error:
        print(f"error: {error}", file=sys.stderr)
        sagemaker.report_failure(str(error))
        return 2 if isinstance(error, VersionError) else exit_code(error)
    except Exception as error:
        # The cause comes first, as only the start is shown.
        cause = f"{type(error).__name__}: {gist(str(error))}"
        sagemaker.report_failure(f"{cause}\n\n{traceback.format_exc()}")
        raise
    except KeyboardInterrupt:
        # A shell ends a script only if the command died by the signal.
        sys.stdout.flush()
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
        return 128 + signal.SIGINT
    return 0


@contextlib.contextmanager
def with_tensorflow(verbose: bool, tf1: bool = False) -> Iterator[None]:
    machine.prefer_onednn()
    with contextlib.ExitStack() as stack:
        if verbose:
            logging.getLogger("tensorflow").setLevel(logging.INFO)
        else:
            stack.enter_context(noise.quiet())
            with noise.quiet_import():
                install(tf1=tf1)
                noise.flush_first_session_notices()
        install(tf1=tf1)
        yield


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
