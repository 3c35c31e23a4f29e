"""The built-in parts, by the names that flags give them. A new part needs one line here.

Each line names its code as `module:attr`, so that `--help` lists the parts without TensorFlow.
"""

from typing import Literal, NamedTuple


class Head(NamedTuple):
    """A built-in head's entry: where its class is, and how the data configures it."""

    reference: str
    size: Literal["classes", "flags", "quantities", "fixed"] = "classes"
    """What its first argument counts: the classes, or the labels of one example. "fixed" is for
    two classes and no such argument."""
    network: str | None = None
    """The default `--model` for it, if the features do not decide that."""


class Network(NamedTuple):
    """A built-in network's entry: where its function is, and which flags apply to it."""

    reference: str
    has_stages: bool = False
    architecture: str | None = None
    """An `Architecture`, if `--pretrained` can supply its weights."""


class Optimizer(NamedTuple):
    """A built-in optimizer's entry: where its factory is."""

    reference: str


class Schedule(NamedTuple):
    """A built-in schedule's entry: where its function is."""

    reference: str
    ends: bool = False
    """Whether its `decay_steps` are its whole length, which is by default that of the run."""


class DataKind(NamedTuple):
    """A kind of data from which something is learned, and so has an `Encoder` of its own."""

    reference: str
    """Makes the encoder from what `data.json` holds under "fitted" and "classes"."""
    encodes_in_python: bool = False
    """Whether it changes what `Predictor` is given. Otherwise that need not import `input_fns`."""


_BERT = "estimator_kit.pretrained.bert:ARCHITECTURE"
_RESNET = "estimator_kit.pretrained.resnet:ARCHITECTURE"

HEADS = {
    "classification": Head("model_fns.heads.classification:Classification"),
    "binary": Head("model_fns.heads.binary:Binary", size="fixed"),
    "multilabel": Head("model_fns.heads.binary:MultiLabel", size="flags"),
    "regression": Head("model_fns.heads.regression:Regression", size="quantities"),
    "segmentation": Head("model_fns.heads.segmentation:Segmentation", network="enet"),
    "tokens": Head("model_fns.heads.tokens:TokenSequence", network="transformer_lm"),
}
NETWORKS = {
    "bert": Network("model_fns.networks.text.bert:bert", architecture=_BERT),
    "enet": Network("model_fns.networks.enet:enet", has_stages=True),
    "fashion_cnn": Network("model_fns.networks.cnns:fashion_cnn"),
    "inception_v3": Network("model_fns.networks.inception:inception_v3"),
    "mlp": Network("model_fns.networks.mlp:mlp"),
    "resnet18": Network("model_fns.networks.resnet:resnet18", architecture=_RESNET),
    "resnet50": Network("model_fns.networks.resnet:resnet50", architecture=_RESNET),
    "template_cnn": Network("model_fns.networks.cnns:template_cnn"),
    "text_cnn": Network("model_fns.networks.text.cnn:text_cnn"),
    "transformer_lm": Network("model_fns.networks.transformer:transformer_lm"),
    "wide_deep": Network("model_fns.networks.wide_deep:wide_deep"),
}
OPTIMIZERS = {
    "adafactor": Optimizer("model_fns.optimizers.rules:adafactor"),
    "adagrad": Optimizer("model_fns.optimizers.rules:adagrad"),
    "adam": Optimizer("model_fns.optimizers.rules:adam"),
    "adamw": Optimizer("model_fns.optimizers.rules:adamw"),
    "momentum": Optimizer("model_fns.optimizers.rules:momentum"),
    "nadam": Optimizer("model_fns.optimizers.rules:nadam"),
    "rmsprop": Optimizer("model_fns.optimizers.rules:rmsprop"),
    "sgd": Optimizer("model_fns.optimizers.rules:sgd"),
}
SCHEDULES = {
    "constant": Schedule("model_fns.schedules.curves:constant"),
    "cosine": Schedule("model_fns.schedules.curves:cosine", ends=True),
    "exponential": Schedule("model_fns.schedules.curves:exponential"),
    "inverse_sqrt": Schedule("model_fns.schedules.curves:inverse_sqrt"),
    "piecewise": Schedule("model_fns.schedules.curves:piecewise"),
    "polynomial": Schedule("model_fns.schedules.curves:polynomial", ends=True),
}
# Each is a `Format`. Where a file's name or content suits several, the first one is taken.
FORMATS = {
    "csv": "input_fns.sources.tables.formats:CSV",
    "parquet": "input_fns.sources.tables.formats:PARQUET",
    "jsonl": "input_fns.sources.tables.formats:JSON_LINES",
    "conll": "input_fns.sources.tables.formats:CONLL",
    "deepvariant": "input_fns.sources.records.record_source:DEEPVARIANT",
    "tfrecord": "input_fns.sources.records.record_source:TFRECORD",
    "npy": "input_fns.sources.numpy_files:NPY",
    "npz": "input_fns.sources.numpy_files:NPZ",
    "idx": "input_fns.sources.idx:IDX",
    "images": "input_fns.sources.images.image_source:IMAGES",
    "masks": "input_fns.sources.images.image_source:MASKS",
    "text": "input_fns.sources.language_model:TEXT",
    "corpus": "input_fns.sources.language_model:CORPUS",
}
# By the "kind" in `data.json`. Any other kind has a `PlainEncoder`.
ENCODERS = {
    "table": DataKind("input_fns.sources.tables.formats:encoder_from_json", encodes_in_python=True),
    "text": DataKind("input_fns.sources.language_model:TokenEncoder.from_json"),
    "images": DataKind("input_fns.sources.images.image_encoder:ImageEncoder.from_json"),
    "records": DataKind("input_fns.sources.records.record_encoder:RecordEncoder.from_json"),
    "dataset": DataKind("input_fns.sources.datasets:DatasetEncoder.from_json"),
}
