"""Our errors, and the exit code of each."""

from typing import Any

from estimator_kit.contract.wording import gist


class UsageError(ValueError):
    """A mistake in flags, data or arguments. The message names the cause and the fix."""


class NotExportable(UsageError):
    """The model_fn or its features allow no export."""


class NotFinite(FloatingPointError):
    """Training made a NaN. The message says where."""


class WriteFailed(OSError):
    """The disk is full or forbidden. What was saved before is whole."""


class Unavailable(ConnectionError):
    """The TPU or a peer is away. It is safe to run again."""

    @classmethod
    def from_op_error(cls, error: Any) -> "Unavailable":
        """Returns this error for one of TensorFlow's, without its stack traces."""
        return cls(f"The TPU or a peer is unavailable: {gist(error.message)}")


class Lost(Unavailable):
    """The TPU or the peer will not come back for this process, so retrying is of no use."""


class Stalled(TimeoutError):
    """The run made no progress for too long. It is safe to run again."""


class PeerFailed(RuntimeError):
    """Another task of the cluster has ended with an error."""


class Dismissed(Exception):
    """The chief has finished, and this task of the cluster is no longer needed."""


EXIT_CODES: dict[type[Exception], int] = {
    Dismissed: 0,
    NotFinite: 1,
    WriteFailed: 1,
    PeerFailed: 1,
    UsageError: 2,
    Unavailable: 42,
    Stalled: 42,
}


def exit_code(error: Exception) -> int:
    """Returns the process's exit code for this error, which is 1 for an unknown kind."""
    return next((code for kind, code in EXIT_CODES.items() if isinstance(error, kind)), 1)
