"""What `params["context"]` knows and does not tell.

An input_fn may ask for `mode` and `config`, but a `lambda params:` around it drops them.
"""

from typing import Any


def mode(context: Any) -> str:
    """Returns the `ModeKeys` value for which the input_fn is being called."""
    return context._internal_ctx.mode


def master(context: Any) -> str:
    """Returns the address of the TPU for that mode, or "" if there is none."""
    return context._internal_ctx._get_master_address() or ""


def model_dir(context: Any) -> str:
    """Returns the model directory of the Estimator's RunConfig."""
    return context._internal_ctx.config.model_dir


def draws_one_batch_per_replica(context: Any) -> bool:
    """Returns whether a step takes a batch from the host's iterator for each of its replicas."""
    internal = context._internal_ctx
    return (
        internal.is_input_per_host_with_iterators()
        and not internal.is_input_broadcast_with_iterators()
    )
