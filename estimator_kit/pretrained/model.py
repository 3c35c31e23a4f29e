"""A pretrained model, and `pretrained.json`, in which a run keeps what it needs of it."""

import dataclasses
import functools
import os
import pkgutil
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy.typing as npt
import tensorflow as tf

from estimator_kit.contract import parts
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import AVERAGE, DATA_FILE
from estimator_kit.filesystem import state_files
from estimator_kit.pretrained import hub, weights
from estimator_kit.pretrained.architecture import Architecture, Config, Description, Folder

FILE = "pretrained.json"
TOKENIZER_FILE = "tokenizer.json"

_FORMAT = 1
_CONFIGS = ("config.json", "bert_config.json", "preprocessor_config.json", FILE)
_TOKENIZER_FILES = ("vocab.txt", "tokenizer*.json", "added_tokens.json", "special_tokens_map.json")
_SMALL_FILES = (*_CONFIGS, *_TOKENIZER_FILES)
_WEIGHT_FILES = ("model.safetensors", "model-*-of-*.safetensors", "bert_model.ckpt.*")


@dataclasses.dataclass(frozen=True, eq=False)
class Pretrained:
    """A pretrained model's config and tokenizer. Its weights are fetched on first use."""

    name: str
    network: str
    config: Config
    tokenizer: str | None
    excluded: tuple[str, ...] = ()
    """Regular expressions for the variables that keep their random values."""
    classes: tuple[str, ...] = ()
    """What its classifier's outputs stand for, if it says."""
    class_rows: tuple[int, ...] | None = None
    """The output for each class of the new data. Empty if the classifier is of no use there."""

    @classmethod
    def load(cls, given: "Pretrained | str | os.PathLike[str]") -> "Pretrained":
        """Reads the model in a folder, or the one of this name on Hugging Face."""
        if isinstance(given, Pretrained):
            return given
        if not isinstance(given, str | os.PathLike):
            raise UsageError(f"`pretrained` takes a model's name or a folder, not {given!r}.")
        name = os.fspath(given)
        folder = Folder(name, hub.folder_of(name, _SMALL_FILES))
        stored = cls.stored_in(folder.path)
        model = stored or cls(name, *_described(folder))
        return dataclasses.replace(model, name=name, classes=_classes_in(folder))

    @classmethod
    def stored_in(cls, place: str) -> "Pretrained | None":
        """Returns the model that the run or export in this folder started from, if any."""
        paths = (os.path.join(place, inner, FILE) for inner in ("", "assets.extra"))
        path = next(filter(tf.io.gfile.exists, paths), None)
        if path is None:
            return None
        fields = state_files.read(path, _FORMAT, "read the pretrained model anew") or {}
        try:
            return cls(**fields, tokenizer=Folder(place, place).text(TOKENIZER_FILE))
        except TypeError as error:
            raise state_files.damaged(path, error, "read the pretrained model anew") from None

    @property
    def architecture(self) -> Architecture:
        """The declaration of its family, from the list of built-in networks."""
        return pkgutil.resolve_name(str(parts.NETWORKS[self.network].architecture))

    @functools.cached_property
    def weights(self) -> weights.Weights:
        """The reader of its weights. The first use may download them."""
        folder = Folder(self.name, hub.folder_of(self.name, _WEIGHT_FILES))
        return weights.in_folder(folder.path, folder.refusal)

    def for_classes(self, classes: Sequence[str] | None) -> "Pretrained":
        """Matches the classifier to the new data by the classes' names, if both have some."""
        if not (self.classes and classes) or all(map(str.isdecimal, classes)):
            return self
        rows = {name.casefold(): row for row, name in enumerate(self.classes)}
        wanted = [name.casefold() for name in classes]
        if not all(name in rows for name in wanted):
            return dataclasses.replace(self, class_rows=())
        return dataclasses.replace(self, class_rows=tuple(rows[name] for name in wanted))

    def stored_names(self) -> dict[str, str]:
        """Returns the stored weight's name for each of our variables.

        A moving average wins over the weight itself, as that is what the run served.
        """
        names = self.weights.names
        averages = {x.removesuffix(AVERAGE): x for x in names if x.endswith(AVERAGE)}
        return names_by_variable(names) | averages

    def shape(self, name: str, variable: str) -> list[int]:
        """Returns the shape of what `value` returns, without reading it."""
        shape = list(self.weights.shape(name, variable))
        if self.class_rows is not None and variable in self.architecture.classifier:
            shape[self.architecture.classifier[variable]] = len(self.class_rows)
        return shape

    def value(self, name: str, variable: str) -> npt.NDArray[Any]:
        """Returns the stored weight `name` for this variable, cut to the new data's classes."""
        try:
            value = self.weights.value(name, variable)
            axis = self.architecture.classifier.get(variable)
            if self.class_rows and axis is not None:
                return value.take(self.class_rows, axis)
            return value
        except (tf.errors.OpError, IndexError) as error:
            raise UsageError(
                f"Cannot read {name} from {self.weights.path} ({error}). Fetch it again."
            ) from None

    def wrong_network_error(self, network: str) -> UsageError:
        """Returns the error for giving this model to another built-in network."""
        return UsageError(
            f"{self.name} is a {self.network}, and the network is {network}. "
            f"Give --model={self.network}, or another --pretrained."
        )

    def sidecars(self) -> dict[str, str]:
        """Returns the text of the files that a run or an export keeps of this model."""
        fields = {"name": self.name, "network": self.network, "config": self.config}
        return {
            FILE: state_files.as_text(_FORMAT, fields),
            **({TOKENIZER_FILE: self.tokenizer} if self.tokenizer else {}),
            **self.architecture.sidecars(self.config),
        }


def names_by_variable(names: Iterable[str]) -> dict[str, str]:
    """Maps each variable's name to the one of these stored names that can fill it.

    A stored name fills the variable of that name. One of PyTorch's also fills the matching variable
    of a built-in network.
    """
    own = {name: name for name in names}
    architectures = list(_architectures())
    translated = {}
    for name in own:
        for architecture in architectures:
            if ours := architecture.our_name(name):
                translated[ours] = name
    return translated | own


def _classes_in(folder: Folder) -> tuple[str, ...]:
    """Returns the names of its classifier's classes, or none if they are mere numbers."""
    config = folder.json("config.json")
    names = folder.json(DATA_FILE).get("classes") or config.get("label_names")
    numbered = config.get("id2label")
    if isinstance(numbered, dict):
        names = [numbered.get(str(number)) for number in range(len(numbered))]
    if not isinstance(names, list):
        return ()
    classes = tuple(map(str, names))
    if all(name.removeprefix("LABEL_").isdecimal() for name in classes):
        return ()
    return classes


def _architectures() -> Iterator[Architecture]:
    references = dict.fromkeys(each.architecture for each in parts.NETWORKS.values())
    return map(pkgutil.resolve_name, filter(None, references))


def _described(folder: Folder) -> Description:
    """Returns the description by the first family that knows the model, or refuses it."""
    for architecture in _architectures():
        if found := architecture.describe(folder):
            return found
    config = folder.json("config.json")
    if not config:
        raise folder.refusal(
            "it has no config.json or bert_config.json. Give the folder that holds one, or load "
            "the weights alone with --init-checkpoint."
        )
    kind = config.get("model_type") or config.get("architecture") or "not named in its config.json"
    known = ", ".join(name for name, each in parts.NETWORKS.items() if each.architecture)
    raise folder.refusal(f"its architecture is {kind}. Choose a model of one of these: {known}.")
