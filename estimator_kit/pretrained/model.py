"""A pretrained model, and `pretrained.json`, in which a run keeps what it needs of it."""

import dataclasses
import functools
import os
import pkgutil
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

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
_SMALL_FILES = (*_CONFIGS, "vocab.txt", "tokenizer*.json")
_WEIGHT_FILES = ("model.safetensors", "model-*-of-*.safetensors", "bert_model.ckpt.*")


@dataclasses.dataclass(frozen=True, eq=False)
class Pretrained:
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
        """Takes a name on Hugging Face or a folder. The weights are fetched when needed."""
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
        """Returns the one that the run or export in this folder started from."""
        paths = (os.path.join(place, inner, FILE) for inner in ("", "assets.extra"))
        if (path := next(filter(tf.io.gfile.exists, paths), None)) is None:
            return None
        fields = state_files.read(path, _FORMAT, "read the pretrained model anew") or {}
        try:
            return cls(**fields, tokenizer=Folder(place, place).text(TOKENIZER_FILE))
        except TypeError as error:
            raise state_files.damaged(path, error, "read the pretrained model anew") from None

    @property
    def architecture(self) -> Architecture:
        return pkgutil.resolve_name(str(parts.NETWORKS[self.network].architecture))

    @functools.cached_property
    def weights(self) -> weights.Weights:
        folder = Folder(self.name, hub.folder_of(self.name, _WEIGHT_FILES))
        return weights.in_folder(folder.path, folder.refusal)

    def for_classes(self, classes: Sequence[str] | None) -> "Pretrained":
        """Matches the classifier to the new data by the classes' names, if both have some."""
        if not (self.classes and classes) or all(map(str.isdecimal, classes)):
            return self
        rows = {name.casefold(): row for row, name in enumerate(self.classes)}
        found = [rows[x.casefold()] for x in classes if x.casefold() in rows]
        return dataclasses.replace(
            self, class_rows=tuple(found if found[len(classes) - 1 :] else ())
        )

    def stored_names(self) -> dict[str, str]:
        """Returns the file's name for each variable. A moving average is what a run served."""
        names = self.weights.names
        averages = {x.removesuffix(AVERAGE): x for x in names if x.endswith(AVERAGE)}
        return names_by_variable(names) | averages

    def shape(self, name: str, variable: str) -> list[int]:
        shape = list(self.weights.shape(name, variable))
        if self.class_rows is not None and variable in self.architecture.classifier:
            shape[self.architecture.classifier[variable]] = len(self.class_rows)
        return shape

    def value(self, name: str, variable: str) -> Any:
        try:
            value = self.weights.value(name, variable)
            axis = self.architecture.classifier.get(variable)
            return (
                value.take(self.class_rows, axis) if self.class_rows and axis is not None else value
            )
        except (tf.errors.OpError, IndexError) as error:
            raise UsageError(
                f"Cannot read {name} from {self.weights.path} ({error}). Fetch it again."
            ) from None

    def wrong_network_error(self, network: str) -> UsageError:
        return UsageError(
            f"{self.name} is a {self.network}, and the network is {network}. "
            f"Give --model={self.network}, or another --pretrained."
        )

    def sidecars(self) -> dict[str, str]:
        fields = {"name": self.name, "network": self.network, "config": self.config}
        return {
            FILE: state_files.as_text(_FORMAT, fields),
            **({TOKENIZER_FILE: self.tokenizer} if self.tokenizer else {}),
            **self.architecture.sidecars(self.config),
        }


def names_by_variable(names: Iterable[str]) -> dict[str, str]:
    """Returns a file's name for each variable: the same, and PyTorch's for a built-in network."""
    own, known = {name: name for name in names}, list(_architectures())
    return {ours: name for name in own for x in known if (ours := x.our_name(name))} | own


def _classes_in(folder: Folder) -> tuple[str, ...]:
    config = folder.json("config.json")
    names = folder.json(DATA_FILE).get("classes") or config.get("label_names")
    if isinstance(numbered := config.get("id2label"), dict):
        names = [numbered.get(str(number)) for number in range(len(numbered))]
    named = tuple(map(str, names)) if isinstance(names, list) else ()
    return () if all(x.removeprefix("LABEL_").isdecimal() for x in named) else named


def _architectures() -> Iterator[Architecture]:
    references = dict.fromkeys(each.architecture for each in parts.NETWORKS.values())
    return map(pkgutil.resolve_name, filter(None, references))


def _described(folder: Folder) -> Description:
    for architecture in _architectures():
        if found := architecture.describe(folder):
            return found
    if not (config := folder.json("config.json")):
        raise folder.refusal(
            "it has no config.json or bert_config.json. Give the folder that holds one, or load "
            "the weights alone with --init-checkpoint."
        )
    kind = config.get("model_type") or config.get("architecture") or "not named in its config.json"
    known = ", ".join(name for name, each in parts.NETWORKS.items() if each.architecture)
    raise folder.refusal(f"its architecture is {kind}. Choose a model of one of these: {known}.")
