"""Gives a local folder to one writer at a time.

The kernel holds the lock on the folder itself and drops it with the process, so none goes stale.
"""

import contextlib
import logging
import os
import sys
from collections.abc import Iterator

from estimator_kit.contract.errors import UsageError
from estimator_kit.filesystem import files
from estimator_kit.filesystem.locations import local_path

_logger = logging.getLogger(__name__)

_held: set[int] = set()


@contextlib.contextmanager
def locked(folder: str, refusal: str | None) -> Iterator[None]:
    """Holds a local folder's lock. It makes the folder, and removes it again if it stays empty.

    Args:
        refusal: the UsageError's message if another process has it. With None, this one waits.
    """
    local = local_path(folder)
    if not local:
        yield
        return
    made = _missing_folders(local)
    descriptor = _acquire(local, refusal)
    _held.add(descriptor)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            for each in made:
                os.rmdir(each)
        if descriptor in _held:
            _held.remove(descriptor)
            os.close(descriptor)


def _missing_folders(folder: str) -> list[str]:
    path = os.path.abspath(folder)
    return [] if os.path.exists(path) else [path, *_missing_folders(os.path.dirname(path))]


def _acquire(folder: str, refusal: str | None) -> int:
    try:
        import fcntl
    except ImportError:
        raise UsageError(
            f"Writing to {folder} needs a lock on it, and so Python's fcntl, which Windows does "
            "not have. Train and export on Linux or macOS, or under WSL."
        ) from None
    while True:
        with files.writing(folder):
            os.makedirs(folder, exist_ok=True)
            descriptor = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (fcntl.LOCK_NB if refusal else 0))
        except BlockingIOError:
            os.close(descriptor)
            raise UsageError(refusal) from None
        except OSError as error:
            _logger.warning("%s cannot be locked (%s). Start no second run there.", folder, error)
        with contextlib.suppress(FileNotFoundError):  # The last holder may have removed it.
            if os.path.samestat(os.fstat(descriptor), os.stat(folder)):
                return descriptor
        os.close(descriptor)


def _release_in_child() -> None:
    """Closes the locks after a fork.

    A worker of an input_fn may outlive a killed trainer, and would keep its lock.
    """
    while _held:
        os.close(_held.pop())


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_release_in_child)
