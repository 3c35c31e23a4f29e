"""Has JAX write programs that the installed TensorFlow can read, however much older that is."""

import functools
import importlib
from typing import Any

from tensorflow.compiler.tf2xla.python import xla

from estimator_kit.compat.patches import Patch, Scope

_TARGET_VERSION = Patch(
    "jaxlib.mlir.dialects.stablehlo:get_version_from_compatibility_requirement",
    Scope.MODEL,
    "JAX writes the StableHLO of four weeks before its release, which TensorFlow may predate",
    since=(2, 17),
)
_CALLING_CONVENTION = Patch(
    "jax:config.jax_export_calling_convention_version",
    Scope.MODEL,
    "Is lowered to the newest that TensorFlow can call",
    since=(2, 17),
)


@functools.cache
def match_tensorflow(jax: Any) -> None:
    """Caps JAX's versions of StableHLO and of its calling convention at TensorFlow's.

    That lasts for the process, as a gradient is converted long after its function.
    """
    if not _TARGET_VERSION.applies:
        return
    (setting,) = _CALLING_CONVENTION.names
    newest = xla.call_module_maximum_supported_version()
    with _CALLING_CONVENTION.applying():
        jax.config.update(setting, min(getattr(jax.config, setting), newest))
    reader = importlib.import_module("tensorflow.compiler.mlir.stablehlo.stablehlo")
    _TARGET_VERSION.wrap(
        lambda version, age: min(version(age), reader.get_current_version(), key=_numbers)
    )


def _numbers(version: str) -> list[int]:
    return [int(number) for number in version.split(".")]
