"""Silences TensorFlow's deprecation notices and start-up chatter."""

import contextlib
import logging
import os
import sys
import tempfile
import warnings
from collections.abc import Iterator


@contextlib.contextmanager
def quiet() -> Iterator[None]:
    """Lets through only errors from TensorFlow's Python code."""
    logger = logging.getLogger("tensorflow")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=r"(?s)`tf\..*deprecated")
            warnings.filterwarnings("ignore", module=r"(tensorflow|tf_keras|keras)")
            yield
    finally:
        logger.setLevel(level)


@contextlib.contextmanager
def quiet_import() -> Iterator[None]:
    """Holds back what is written to stderr, and shows it only if the block fails.

    TensorFlow's C++ code prints some lines at import whatever its log level.
    """
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    sys.stderr.flush()
    stderr = os.dup(2)
    with tempfile.TemporaryFile() as held:
        os.dup2(held.fileno(), 2)
        try:
            yield
            sys.stderr.flush()
            held.truncate(0)
        finally:
            sys.stderr.flush()
            os.dup2(stderr, 2)
            os.close(stderr)
            held.seek(0)
            sys.stderr.write(held.read().decode(errors="replace"))
