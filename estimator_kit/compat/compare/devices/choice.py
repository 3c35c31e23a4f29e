"""Picks the device on which a call is measured."""

from __future__ import annotations

from typing import Any

from .. import tpu_arguments
from ..side_settings import SideSettings
from .infeed import Infeed
from .layout import Layout
from .plain import Device
from .reference import Reference


def device_for(settings: SideSettings, estimator: Any, mode: str, input_fn: Any) -> Device:
    """Returns a TPU, or its reference, if `--tpu` names one and the script's call would use it."""
    if not settings.cores or not _wants_a_tpu(estimator, mode):
        return Device(input_fn, mode)
    layout = Layout(estimator, mode, settings.cores, settings.hosts)
    if settings.tpu:
        return Infeed(input_fn, mode, layout, settings.tpu)
    return Reference(input_fn, mode, layout)


def _wants_a_tpu(estimator: Any, mode: str) -> bool:
    if not tpu_arguments.are_recorded(estimator):
        return False
    arguments = tpu_arguments.recorded(estimator)
    return bool(arguments["use_tpu"] and (mode != "eval" or arguments["eval_on_tpu"]))
