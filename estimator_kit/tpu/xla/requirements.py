"""Says what is missing for the XLA route, and how to get it."""

import importlib.metadata
import importlib.util
import platform
import sys

import tensorflow as tf

from estimator_kit.compat import versions
from estimator_kit.compat.tpu import hlo

_OLDEST_JAX = (0, 10)
_EXTRAS = {None: "jax", "tpu": "xla", "gpu": "gpu-compiler"}
_CUDA_PLUGINS = ("jax-cuda12-plugin", "jax-cuda13-plugin")


def missing(compiler: str | None = None) -> str | None:
    """Returns a message on the first thing that is missing, or None if nothing is.

    With a `compiler`, which is "tpu" or "gpu", that platform's compiler must be there too.
    """
    install = advice(compiler)
    if compiler == "tpu" and (sys.platform, platform.machine()) != ("linux", "x86_64"):
        return "Google publishes its TPU compiler for Linux on x86-64 only. Use such a container."
    if compiler == "gpu" and sys.platform != "linux":
        return "JAX publishes its GPU compiler for Linux only. Use such a container."
    if sys.version_info < (3, 11):
        return f"It needs Python 3.11 or later, for JAX. {install}"
    if not hlo.has_all_reduce():
        return f"TensorFlow {tf.__version__} cannot lower an all-reduce. Upgrade to 2.20 or later."
    packages = ["jax", "libtpu"] if compiler == "tpu" else ["jax"]
    for package in packages:
        if importlib.util.find_spec(package) is None:
            return f"{package} is not installed. {install}"
    found = importlib.metadata.version("jax")
    if versions.minor(found) < _OLDEST_JAX:
        return f"JAX {found} is too old. Run: pip install --upgrade 'jax>=0.10'"
    if compiler == "gpu" and versions.installed("jaxlib") not in _cuda_plugins():
        return f"No CUDA plugin for JAX {found} is installed. {install}"
    return None


def advice(compiler: str | None) -> str:
    """Returns the command that installs JAX, with the "tpu" or "gpu" compiler of its release."""
    return f"Run: pip install 'estimator-kit[{_EXTRAS[compiler]}]'"


def _cuda_plugins() -> list[str | None]:
    """Returns the installed plugins' versions. JAX takes only the one of its own release."""
    return [versions.installed(name) for name in _CUDA_PLUGINS]
