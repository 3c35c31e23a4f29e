"""Every setting of a run. Flags, config files, `--help` and the docs' table derive from these.

In reading order:

- `option` declares one setting, and reads its value.
- `run`, `model` and `data` list the settings in groups, which `Options` here joins.
- `params` holds the user's own settings.
"""

import dataclasses
from typing import Any

from estimator_kit.compat.legacy.releases import written_for
from estimator_kit.config.options import data, model, run
from estimator_kit.config.options.option import options_in
from estimator_kit.config.options.params import Params
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.wording import flag


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options(
    run.RunOptions,
    run.CheckpointOptions,
    run.EvaluationOptions,
    run.BestOptions,
    run.WarmStartOptions,
    run.MonitoringOptions,
    run.ExportOptions,
    run.DeviceOptions,
    model.NetworkOptions,
    model.HeadOptions,
    model.OptimizerOptions,
    model.ScheduleOptions,
    data.InputOptions,
    data.SourceOptions,
):
    """Holds a run's settings, one for each flag of `python -m estimator_kit.train`.

    A list may be given as text with commas, and becomes a tuple. The options of the network, head,
    optimizer, learning rate and data tell that command what to build. `train_and_evaluate` is
    handed its functions, and only passes those options on in `params`.
    """

    carried_over: frozenset[str] = dataclasses.field(default=frozenset(), repr=False, compare=False)
    """No setting, but the names of those that `--config` gave for a part which a flag replaced."""

    def __post_init__(self) -> None:
        for name, declared in OPTIONS.items():
            object.__setattr__(self, name, declared.from_python(getattr(self, name)))
        if self.num_epochs is None and not self.max_steps:
            object.__setattr__(self, "max_steps", run.DEFAULT_STEPS)
        check(self, *(group for group in GROUPS if group.__module__ == run.__name__))
        check_own_names(self.params)
        _check_together(self)


GROUPS = {group: options_in(group) for group in Options.__bases__}
OPTIONS = {name: declared for group in GROUPS.values() for name, declared in group.items()}
FOLDERS = [name for name, declared in OPTIONS.items() if declared.metavar == "DIR"]
MODEL_GROUPS = [group for group in GROUPS if group.__module__ == model.__name__]
_TAKEN_NAMES = ("config", "context", "help", "job_dir")


def check(options: Options, *groups: type) -> None:
    """Checks the groups that are about to be used. Others may be meant for a user's function."""
    for group in groups:
        for declared in GROUPS[group].values():
            declared.check(options)


def as_flags(options: Options) -> dict[str, Any]:
    """Returns every option by name, with each list or mapping as the text that its flag takes."""
    values = {name: getattr(options, name) for name in OPTIONS}
    return {name: str(x) if isinstance(x, tuple | Params) else x for name, x in values.items()}


def as_params(options: Options) -> dict[str, Any]:
    """Returns what users' functions get: every option, and their own settings beside them."""
    # A function may have its own default for such a name, in `params.get`.
    unset = {k for k, x in OPTIONS.items() if x.gives_way and getattr(options, k) == x.default}
    flags = {name: value for name, value in as_flags(options).items() if name not in unset}
    return flags | dict(options.params or {})


def check_own_names(params: Params | None) -> None:
    """Refuses a setting of the user's that would hide an option, or one of TPUEstimator's."""
    for name in params or ():
        if name in OPTIONS and not OPTIONS[name].gives_way:
            raise UsageError(f"--params sets {name}, which is a flag. Give {flag(name)} instead.")
        if name == "batch_size":
            raise UsageError("--params cannot set batch_size. Give --train-batch-size instead.")
        if name in _TAKEN_NAMES:
            raise UsageError(f"--params cannot set {name}, as that name is taken. Choose another.")


def _check_together(options: Options) -> None:
    written_for.from_flags(options.tf1, options.written_for)
    for name in ("num_epochs", "eval_every_epochs"):
        if getattr(options, name) == 0:
            raise UsageError(f"{flag(name)} must be above 0.")
    if options.checkpoint and options.mode not in ("eval", "export"):
        raise UsageError(
            "--checkpoint is for --mode=eval and --mode=export. To train from a checkpoint, "
            "give --init-checkpoint."
        )
    is_periodic = options.eval_every_steps or options.eval_every_epochs
    for name in ("early_stopping_patience", "plateau_patience"):
        if getattr(options, name) and options.mode == "train_and_eval" and not is_periodic:
            raise UsageError(f"{flag(name)} needs --eval-every-steps.")
    steps = options.profile_steps
    if steps and (len(steps) > 2 or steps[0] > steps[-1]):
        raise UsageError("--profile-steps takes the first step and the last, such as 10,20.")
