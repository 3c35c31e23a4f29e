"""How long a process waits for another one of its job that has fallen silent."""

import signal

USUAL_STALL_SECONDS = 3600.0
"""The default of `--stall-timeout` on a TPU and in a cluster."""


class Patience:
    """The longest silence to wait through: the stall timeout, or less after a signal to stop."""

    def __init__(self, stall_timeout: float | None, seconds_once_signalled: float) -> None:
        self.stall_timeout = stall_timeout
        """None stands for the default, and 0 for no limit."""
        self.received: int | None = None
        """The number of the signal to stop, if one has come."""
        self._seconds_once_signalled = seconds_once_signalled

    def note_signal(self, number: int) -> None:
        """Takes note of SIGTERM and Ctrl-C. It is a listener for `signal_listeners`."""
        if number in (signal.SIGTERM, signal.SIGINT):
            self.received = number

    def is_exhausted(self, silent_seconds: float) -> bool:
        """Returns whether to give up on a process that has been silent for this long."""
        if self.received and silent_seconds >= self._seconds_once_signalled:
            return True
        limit = USUAL_STALL_SECONDS if self.stall_timeout is None else self.stall_timeout
        return 0 < limit <= silent_seconds
