"""Stands in for the heartbeat protocol of TPU Nodes, which TPUEstimator uses by default."""

import logging
from typing import Any, NoReturn

import tensorflow as tf
from typing_extensions import override

_logger = logging.getLogger(__name__)


class GracefulShutdownHook(tf.compat.v1.train.SessionRunHook):
    """Says that a remote worker's maintenance will not trigger a checkpoint.

    Only remote workers announce maintenance, so for any other TPU nothing is lost.
    """

    def __init__(self, checkpoint_prefix: str, saver: Any = None, on_shutdown_hooks: Any = None):
        pass

    @override
    def after_create_session(self, session: Any, coord: Any) -> None:
        if tf.compat.as_str(session.sess_str or "").startswith("grpc://"):
            _logger.warning(
                "This TensorFlow cannot watch TPU workers for maintenance, so no checkpoint is "
                "saved just before one restarts. Training resumes from the last regular one."
            )


class ResetComputation:
    """TPUEstimator's default response to maintenance, which the hook above never detects."""


def _refuse(*args: Any, **kwargs: Any) -> NoReturn:
    raise NotImplementedError(
        "TensorFlow has removed the TPU worker watchdog and shutdown modes. Unset "
        "TF_TPU_WATCHDOG_TIMEOUT and TF_TPU_GRACEFUL_SHUTDOWN_MODE, or use TensorFlow 2.15."
    )


ShutdownLameWorkers = ShutdownAllWorkers = start_worker_watchdog = _refuse
