"""Estimator and TPUEstimator on current TensorFlow, with a virtual TPU to rehearse on."""

import importlib

TYPE_CHECKING = False  # Every process with ESTIMATOR_KIT set loads this file, and `typing` is slow.
if TYPE_CHECKING:
    from estimator_kit.config.options import Options
    from estimator_kit.contract.errors import UsageError
    from estimator_kit.devices.run_config import make_run_config
    from estimator_kit.installation import install
    from estimator_kit.job.estimator import make_estimator
    from estimator_kit.serving.predictor import Predictor
    from estimator_kit.training.dispatch import train_and_evaluate
    from estimator_kit.training.result import Result

__all__ = [
    "Options",
    "Predictor",
    "Result",
    "UsageError",
    "install",
    "make_estimator",
    "make_run_config",
    "train_and_evaluate",
]

# Names load on first use, so that importing the package does not import TensorFlow.
_LIGHT = {"Options": "config.options", "UsageError": "contract.errors", "install": "installation"}
_NEEDS_ESTIMATOR = {
    "Predictor": "serving.predictor",
    "Result": "training.result",
    "make_estimator": "job.estimator",
    "make_run_config": "devices.run_config",
    "train_and_evaluate": "training.dispatch",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        if name in _NEEDS_ESTIMATOR:
            __getattr__("install")()
        module = (_LIGHT | _NEEDS_ESTIMATOR)[name]
        return getattr(importlib.import_module(f"{__name__}.{module}"), name)

    def __dir__() -> list[str]:
        return __all__
