"""The options from which the train command builds a model_fn. Each docstring is a group's title."""

from dataclasses import dataclass

from estimator_kit.config.options.option import option
from estimator_kit.contract import parts
from estimator_kit.contract.metrics import DIRECTIONS

BALANCED = "balanced"

# The formatter would give each argument a line, and hide that these are tables.
# fmt: off

@dataclass(frozen=True, kw_only=True)
class NetworkOptions:
    """Network"""

    model: str | None = option(None, "NAME|module:attr", "The [network](models.md#networks)",
        choices=parts.NETWORKS, unset="one that suits the data")
    pretrained: str | None = option(None, "NAME|FOLDER", "A [BERT or ResNet](pretrained.md) to "
        "start from, on Hugging Face or in a folder. It also changes some defaults")
    dropout: float | None = option(None, "X", "The dropout rate, if the network names `dropout`",
        0, unset="the network's", argument="dropout")
    hidden_units: tuple[int, ...] | None = option(None, "128,64",
        "The width of each layer, if the network names `hidden_units`", 1, unset="the network's",
        argument="hidden_units", gives_way=True)
    embedding_size: int | None = option(None, "N",
        "The length of an [id's embedding](models.md#ids-and-crosses)", 1, unset="16",
        argument="embedding_size")
    precision: str = option("float32", "NAME", "The network's [type](models.md#precision)",
        choices=("float32", "bfloat16"))
    sync_batch_norm: bool = option(True, "BOOL", "Batch norm spans a TPU's cores")
    stage_devices: tuple[str, ...] | None = option(None, "gpu:0,gpu:1",
        "Where a network's stages run", unset="all GPUs, under `--strategy=none`")


@dataclass(frozen=True, kw_only=True)
class HeadOptions:
    """Head"""

    head: str | None = option(None, "NAME|module:attr",
        "The [loss and metrics](models.md#heads). Your own is a function of `num_classes`. "
        "For [several labels](models.md#several-labels), as in `click=binary,price=regression`",
        choices=parts.HEADS, unset="one that suits the labels", by_label=True)
    num_classes: int | None = option(None, "N", "How many classes or tokens there are", 2,
        unset="the training data's, else 10")
    label_smoothing: float | None = option(None, "X",
        "The share of each target that is spread over all classes", 0, unset="0",
        argument="label_smoothing")
    class_weights: tuple[float, ...] | None = option(None, "1,2.5|balanced",
        "A factor for each class's loss. `balanced` gives each class an equal share",
        argument="class_weights", word=BALANCED)
    scale_labels: bool | None = option(None, "BOOL",
        "A new `regression` learns [standardized labels](models.md#quantities)",
        unset="true for a built-in network", gives_way=True)
    top_k: int | None = option(None, "N", "The k of top-k accuracy", 1, unset="5", argument="top_k")
    ignore_label: int | None = option(None, "N", "The label of pixels that do not count",
        unset="255", argument="ignore_label")
    mask_id: int | None = option(None, "N", "The token that does not count", argument="mask_id")
    head_weights: tuple[str, ...] | None = option(None, "click=1,price=0.1",
        "A factor for the loss of each of several labels", unset="1 each")


@dataclass(frozen=True, kw_only=True)
class OptimizerOptions:
    """Optimizer"""

    optimizer: str = option("adam", "NAME|module:attr", "The [update rule](models.md#optimizers). "
        "Your own is a tf_keras class, or a function from the rate to a factory",
        choices=parts.OPTIMIZERS)
    momentum: float | None = option(None, "X", "For `momentum` and `rmsprop`", 0,
        unset="0.9, or 0 for `rmsprop`", argument="momentum")
    rho: float | None = option(None, "X", "The decay of `rmsprop`'s mean square", 0, unset="0.9",
        argument="decay")
    beta1: float | None = option(None, "X", "For `adam`, `adamw` and `nadam`", 0, unset="0.9",
        argument="beta1")
    beta2: float | None = option(None, "X", "For `adam`, `adamw` and `nadam`", 0, unset="0.999",
        argument="beta2")
    epsilon: float | None = option(None, "X", "For `adam`, `adamw`, `nadam` and `rmsprop`", 0,
        unset="the optimizer's", argument="epsilon")
    weight_decay: float | None = option(None, "X", "Decoupled, and times the learning rate", 0,
        unset="0, or 0.01 for `adamw`")
    clip_norm: float | None = option(None, "X", "The largest global norm of the gradient, "
        "or 0 for no limit", 0)
    moving_average_decay: float | None = option(None, "X",
        "Evaluates and exports a moving average of the weights", 0)
    freeze: tuple[str, ...] | None = option(None, "REGEX,...", "The variables that do not train")
    microbatches: int | None = option(None, "N", "Runs each core's batch in this many parts", 1,
        unset="1")


@dataclass(frozen=True, kw_only=True)
class ScheduleOptions:
    """Learning rate"""

    learning_rate: float = option(0.001, "X", "Where the schedule starts", 0)
    schedule: str = option("constant", "NAME|module:attr",
        "[How the rate changes](models.md#schedules). Your own is a function of the first rate",
        choices=parts.SCHEDULES)
    decay_steps: int | None = option(None, "N", "The schedule's time scale", 1,
        unset="the run for `cosine` and `polynomial`, the warm-up for `inverse_sqrt`",
        argument="decay_steps")
    decay_epochs: float | None = option(None, "X", "The time scale in epochs", 0,
        instead_of="decay_steps")
    decay_rate: float | None = option(None, "X", "What `exponential` multiplies by", 0,
        argument="decay_rate")
    staircase: bool = option(False, "BOOL", "Makes `exponential` fall in stairs",
        argument="staircase")
    final_learning_rate: float | None = option(None, "X", "Where `cosine` and `polynomial` end", 0,
        unset="0", argument="final_learning_rate")
    decay_power: float | None = option(None, "X", "The power of `polynomial`", 0, unset="1",
        argument="power")
    boundaries: tuple[int, ...] | None = option(None, "100,200",
        "The steps at which `piecewise` changes", 0, argument="boundaries")
    rates: tuple[float, ...] | None = option(None, "0.1,0.01", "The rate from each boundary on",
        argument="rates")
    warmup_steps: int | None = option(None, "N", "Steps of linear warm-up", 0, unset="0")
    warmup_proportion: float | None = option(None, "X", "The warm-up as a share of the run", 0,
        instead_of="warmup_steps")
    warmup_start: float | None = option(None, "X", "The rate at step 0", 0, unset="0",
        needs="warmup_steps warmup_proportion")
    plateau_patience: int | None = option(None, "N",
        "Lowers the rate after this many evaluations without a new best", 1)
    plateau_factor: float | None = option(None, "X", "What that multiplies the rate by", 0,
        unset="0.5", needs="plateau_patience")
    plateau_metric: str | None = option(None, "NAME", "The metric that it watches", unset="`loss`",
        needs="plateau_patience")
    plateau_direction: str | None = option(None, "NAME", "Which way is better",
        choices=DIRECTIONS, unset="by the metric's name", needs="plateau_patience")
