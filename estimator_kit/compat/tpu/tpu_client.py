"""What a TPUClusterResolver's client knows of a node, which the resolver does not tell."""

from typing import Any


def state(resolver: Any) -> str | None:
    """Returns None for an address, without a request."""
    return resolver._cloud_tpu_client.state()


def health(resolver: Any) -> str | None:
    return resolver._cloud_tpu_client.health()
