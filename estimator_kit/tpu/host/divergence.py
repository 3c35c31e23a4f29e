"""Reports replicas whose trainable weights have come to differ."""

import contextlib
import contextvars
import logging
from collections.abc import Iterator, Sequence

from estimator_kit.contract.errors import UsageError

_logger = logging.getLogger(__name__)

_is_refused = contextvars.ContextVar("is_refused", default=False)


@contextlib.contextmanager
def refused() -> Iterator[None]:
    """Makes divergence an error within the block. Elsewhere a run goes on, as on a TPU."""
    token = _is_refused.set(True)
    try:
        yield
    finally:
        _is_refused.reset(token)


def report(names: Sequence[str]) -> None:
    """Warns that these weights differ between the replicas, or raises UsageError if `refused`."""
    shown = ", ".join(names[:3])
    if len(names) > 3:
        shown += f" and {len(names) - 3} more"
    message = (
        f"The replicas' trainable weights diverged ({shown}), and only replica 0's are kept, so "
        "the model learns from part of each batch. Wrap the optimizer in "
        "tf.compat.v1.tpu.CrossShardOptimizer."
    )
    if _is_refused.get():
        raise UsageError(message)
    _logger.warning("%s", message)
