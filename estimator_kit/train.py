"""`python -m estimator_kit.train`: trains, evaluates and exports from flags."""

import contextlib
import logging
import sys
from collections.abc import Iterator, Sequence

from estimator_kit.compat import noise
from estimator_kit.compat.versions import VersionError
from estimator_kit.config import flags
from estimator_kit.config.options import Options
from estimator_kit.contract import NotFinite, UsageError
from estimator_kit.installation import install


def main(arguments: Sequence[str], program: str = "python -m estimator_kit.train") -> int:
    """Returns the exit code. An error that is not the caller's mistake keeps its traceback."""
    try:
        with _warnings_to_stderr():
            _train(flags.parse(arguments, program))
    except (UsageError, VersionError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except NotFinite as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


def _train(options: Options) -> None:
    with contextlib.ExitStack() as stack:
        if options.verbose:
            logging.getLogger("tensorflow").setLevel(logging.INFO)
        else:
            stack.enter_context(noise.quiet())
            with noise.quiet_import():
                install()
                noise.flush_first_session_notices()
        install()

        from estimator_kit.training.assembly import assemble
        from estimator_kit.training.loop import train_and_evaluate

        train_and_evaluate(*assemble(options))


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


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
