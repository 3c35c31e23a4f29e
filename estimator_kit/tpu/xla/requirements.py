"""Says what is missing for the XLA route, and how to get it."""

import importlib.metadata
import importlib.util
import platform
import sys

import tensorflow as tf

from estimator_kit.compat import versions
from estimator_kit.compat.tpu import hlo

_OLDEST_JAX = (0, 10)
_INSTALL = "Run: pip install 'estimator-kit[{}]'"


def missing(with_libtpu: bool) -> str | None:
    """Returns a message on the first thing that is missing, or None if nothing is."""
    install = _INSTALL.format("xla" if with_libtpu else "jax")
    if with_libtpu and (sys.platform, platform.machine()) != ("linux", "x86_64"):
        return "Google publishes its TPU compiler for Linux on x86-64 only. Use such a container."
    if sys.version_info < (3, 11):
        return f"It needs Python 3.11 or later, for JAX. {install}"
    if not hlo.has_all_reduce():
        return f"TensorFlow {tf.__version__} cannot lower an all-reduce. Upgrade to 2.20 or later."
    packages = ["jax", "libtpu"] if with_libtpu else ["jax"]
    for package in packages:
        if importlib.util.find_spec(package) is None:
            return f"{package} is not installed. {install}"
    found = importlib.metadata.version("jax")
    if versions.minor(found) < _OLDEST_JAX:
        return f"JAX {found} is too old. Run: pip install --upgrade 'jax>=0.10'"
    return None
