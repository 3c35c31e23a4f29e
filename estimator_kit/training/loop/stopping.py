"""The reasons for which training ends before its last step."""

from estimator_kit.distribution.chief import Chief
from estimator_kit.supervision.signals import Signals
from estimator_kit.training.session.stepper import Stepper


class StopConditions:
    """Tells whether a signal, a peer, a hook or the trainer itself has asked to stop."""

    def __init__(self, signals: Signals, chief: Chief | None, stepper: Stepper) -> None:
        self._signals = signals
        self._chief = chief
        self._stepper = stepper
        self._is_requested = False

    def request_stop(self) -> None:
        """Ends training for a reason of the trainer's, such as an early stop."""
        self._is_requested = True

    def should_stop(self) -> bool:
        """Returns whether there is any reason to take no further step."""
        return self._is_requested or self.is_interrupted() or self._stepper.should_stop()

    def is_interrupted(self) -> bool:
        """Returns whether this process, or a task that it cannot train without, got a signal."""
        if self._signals.received:
            return True
        return self._chief is not None and self._chief.is_interrupted
