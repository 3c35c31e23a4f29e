"""Estimator and TPUEstimator on current TensorFlow, with a virtual TPU to rehearse on.

In reading order, which is also the direction of the imports:

- `__main__` picks a command: `train`, `predict`, `setup`, `scan`, `run`, `compare`, `check`,
  `selftest`, `info` or `install_contrib`. `command` has what they share, and `startup` serves
  ESTIMATOR_KIT.
- `setting_up` and `selftesting` do the work of `setup` and `selftest`.
- `prediction`, `scanning`, `comparison`, `checking` and `inventory` do the work of `predict`,
  `scan`, `compare`, `check` and `info DIR`. `dry_run` keeps a user's code from changing files.
- `training` runs a `job`, which `assembly` makes from options.
- `distribution` has strategies and clusters, `serving` exports, and `supervision` signals and
  retries.
- `devices` finds the TPU, and `config` reads flags and files into `Options`.
- `installation` says what a process gets, for each way in.
- `storage` keeps checkpoints, and `tpu` runs a TPU's program on `virtual://` and `pjrt://`.
- `compat` has every patch to TensorFlow, `console` prints progress, and `pretrained` reads models.
- `filesystem`, `process` and `topology` know files, this process, and a job's machines.
- `contract` is what the driver and the builders agree on.
"""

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
            install = __getattr__("install")
            install()
        module = (_LIGHT | _NEEDS_ESTIMATOR)[name]
        return getattr(importlib.import_module(f"{__name__}.{module}"), name)

    def __dir__() -> list[str]:
        return __all__
