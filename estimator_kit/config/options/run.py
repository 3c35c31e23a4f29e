"""The options of the driver, in groups. Each docstring is its group's title."""

from dataclasses import dataclass

from estimator_kit.compat.legacy.releases.written_for import from_flags
from estimator_kit.config.options.option import option
from estimator_kit.config.options.params import Params
from estimator_kit.contract.metrics import DIRECTIONS
from estimator_kit.topology import address_syntax

DEFAULT_STEPS = 1000
TRAINING_MODES = ("train", "train_and_eval")

# The formatter would give each argument a line, and hide that these are tables.
# fmt: off

@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """The run"""

    model_dir: str = option("/tmp/tpu-template", "DIR",
        "The folder for checkpoints and results. A run resumes from it", remembered=False)
    mode: str = option("train_and_eval", "NAME", "[What to do](runs.md#modes)",
        choices=(*TRAINING_MODES, "eval", "continuous_eval", "export"), remembered=False)
    max_steps: int | None = option(None, "N", "The global step at which training stops", 1,
        unset=f"{DEFAULT_STEPS}, or a [table's own](table-data.md#training-without-further-flags)")
    num_epochs: float | None = option(None, "X", "Passes over the training data", 0,
        instead_of="max_steps")
    train_batch_size: int = option(16, "N", "Examples per training step, over all cores", 1)
    seed: int | None = option(None, "N",
        "Fixes the initial weights, the order of the data and dropout", 0, unset="random")
    hooks: tuple[str, ...] | None = option(None, "module:attr,...",
        "[SessionRunHooks](runs.md#hooks) for training, or functions that return them")
    params: Params | None = option(None, "NAME=VALUE,...",
        "[Settings of your own](command-line.md#your-own-settings), for your functions' `params`")
    tf1: bool = option(False, "BOOL",
        "Gives your own functions [TensorFlow 1.x](legacy-code.md) and `tf.contrib`")
    written_for: str | None = option(None, "RELEASE",
        "Gives your own functions [that release](releases.md) of TensorFlow, such as 2.8")
    numpy2: bool = option(False, "BOOL",
        "Leaves such functions [NumPy 2's arithmetic](libraries.md#numpy-1s-results)")
    python2: bool = option(False, "BOOL",
        "Converts the files of your own functions from [Python 2](python-2.md)")
    verbose: bool = option(False, "BOOL", "Shows TensorFlow's own log", remembered=False)
    debug: bool = option(False, "BOOL",
        "Runs one step on the CPU, and [names the first NaN](models.md#finding-a-nan)")

    @property
    def release(self) -> str | None:
        """The release of TensorFlow that `tf1` or `written_for` names, if either does."""
        return from_flags(self.tf1, self.written_for)

    @property
    def trains(self) -> bool:
        """Whether the mode includes training."""
        return self.mode in TRAINING_MODES


@dataclass(frozen=True, kw_only=True)
class CheckpointOptions:
    """Checkpoints"""

    save_checkpoints_steps: int = option(100, "N", "Steps between checkpoints", 1)
    save_at_steps: tuple[int, ...] | None = option(None, "10,20",
        "Further steps to save at. These checkpoints stay", 1)
    keep_checkpoints: int = option(5, "N", "How many recent checkpoints stay, or 0 for all", 0)
    checkpoint: str | None = option(None, "WHICH",
        "For the modes `eval` and `export`: `best`, `latest`, a step or a path",
        unset="`latest`, but `best` for an export", remembered=False)


@dataclass(frozen=True, kw_only=True)
class EvaluationOptions:
    """Evaluation"""

    eval_batch_size: int | None = option(None, "N", "Examples per evaluation step", 1,
        unset="the training size")
    eval_steps: int | None = option(None, "N", "Most batches to evaluate, or 0 for none", 0,
        unset="all the data")
    eval_every_steps: int | None = option(None, "N", "Steps between evaluations", 1,
        unset="only at the end")
    eval_every_epochs: float | None = option(None, "X", "Epochs between evaluations", 0,
        instead_of="eval_every_steps")
    eval_on_train: bool = option(False, "BOOL", "Evaluates on the training data too")
    eval_timeout: float | None = option(None, "SECONDS",
        "How long `continuous_eval` waits for a checkpoint", 0, unset="for ever")
    after_evaluation: str | None = option(None, "module:attr",
        "A function to call with the step and the metrics")


@dataclass(frozen=True, kw_only=True)
class BestOptions:
    """The best checkpoint and early stopping"""

    best_metric: str | None = option(None, "NAME", "Keeps and exports the checkpoint that "
        "[scores best](runs.md#the-best-checkpoint-and-early-stopping) on this metric")
    best_direction: str | None = option(None, "NAME", "Which way is better",
        choices=DIRECTIONS, unset="by the metric's name", needs="best_metric")
    early_stopping_patience: int | None = option(None, "N",
        "Stops after this many evaluations without a gain in that metric, or else the loss", 1)
    early_stopping_min_delta: float | None = option(None, "X", "A gain must be larger than this",
        0, unset="0", needs="early_stopping_patience")


@dataclass(frozen=True, kw_only=True)
class WarmStartOptions:
    """Warm start"""

    init_checkpoint: str | None = option(None, "PATH",
        "A checkpoint, model directory, export or safetensors file whose weights "
        "[start a run](runs.md#warm-start)")
    init_include: tuple[str, ...] | None = option(None, "REGEX,...", "The variables to load",
        unset="all", needs="init_checkpoint")
    init_exclude: tuple[str, ...] | None = option(None, "REGEX,...", "The variables to leave out",
        needs="init_checkpoint pretrained")
    init_rename: tuple[str, ...] | None = option(None, "OLD=NEW,...",
        "Rules that rename the checkpoint's variables", needs="init_checkpoint")
    init_slots: bool = option(False, "BOOL", "Loads the optimizer's state too",
        needs="init_checkpoint")
    init_step: bool = option(False, "BOOL", "Loads the global step too", needs="init_checkpoint")


@dataclass(frozen=True, kw_only=True)
class MonitoringOptions:
    """Logs and faults"""

    log_every_steps: int = option(100, "N", "Steps between logged losses", 1)
    profile_steps: tuple[int, ...] | None = option(None, "10,20",
        "The first and the last step to trace", 1, separators=r":\-")
    tensorboard_dir: str | None = option(None, "DIR",
        "A further folder for the event files, which also takes the trace", remembered=False)
    max_retries: int = option(5, "N",
        "Retries in a row when the TPU is [unavailable](runs.md#faults)", 0)
    retry_delay: float = option(2.0, "SECONDS", "The first wait. It doubles, up to 300", 0)
    stall_timeout: float | None = option(None, "SECONDS",
        "Ends a run that makes no progress for this long, or 0 for never", 0,
        unset="3600 on a TPU or a cluster, else never")


@dataclass(frozen=True, kw_only=True)
class ExportOptions:
    """Export"""

    export_format: str = option("serving", "NAME",
        "To serve, to [fine-tune in TensorFlow 2](serving.md#reusable-savedmodels), or to "
        "[leave TensorFlow](way-out.md)", choices=("serving", "reusable", "numeric", "safetensors"))
    export_files: tuple[str, ...] | None = option(None, "PATH,...",
        "Further files to put in the export")
    export_dir: str | None = option(None, "DIR", "A further folder for the export",
        remembered=False)
    export_numbered: bool = option(True, "BOOL", "Puts it there under its number. Otherwise it "
        "replaces the one directly in that folder", remembered=False)


@dataclass(frozen=True, kw_only=True)
class DeviceOptions:
    """Devices"""

    strategy: str | None = option(None, "NAME", "How [devices share the work](distribution.md)",
        choices=("none", "mirrored", "multi_worker", "parameter_server"),
        unset="by `TF_CONFIG` and the GPUs", remembered=False)
    peer_timeout: float = option(1800.0, "SECONDS", "How long to wait for a cluster's tasks", 0)
    use_tpu: bool = option(False, "BOOL", "Runs on the TPU that `--tpu` names", remembered=False)
    tpu: str | None = option(None, "ADDRESS", address_syntax.FORMS, unset="the environment's",
        remembered=False)
    tpu_zone: str | None = option(None, "ZONE", "The zone of a [Cloud TPU](cloud.md#cloud-tpu)",
        unset="this machine's", remembered=False)
    gcp_project: str | None = option(None, "NAME", "The project of a Cloud TPU",
        unset="this machine's", remembered=False)
    tpu_timeout: float = option(600.0, "SECONDS", "How long to wait for a TPU to be ready", 0)
    num_shards: int | None = option(None, "N",
        "Replicas: 1 or all of a TPU's cores, or those of `mirrored`", 1,
        unset="all cores or GPUs", remembered=False)
    iterations_per_loop: int | None = option(None, "N",
        "Most steps that a TPU runs at a time. A loop ends early to save or evaluate", 1,
        unset="up to the next checkpoint")
