"""What a TPUClusterResolver's client knows of a node, which the resolver does not tell."""

from typing import Any


def state(resolver: Any) -> str | None:
    """Returns the node's state, such as "READY". For an address it is None, without a request."""
    return resolver._cloud_tpu_client.state()


def health(resolver: Any) -> str | None:
    """Returns the node's health as Google's API reports it, such as "HEALTHY"."""
    return resolver._cloud_tpu_client.health()
