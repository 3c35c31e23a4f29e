"""What was learned from the training data, and its file, `data.json`."""

import dataclasses
import os
import pkgutil
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import tensorflow as tf

from estimator_kit.contract import parts
from estimator_kit.contract.encoder import Encoder, PlainEncoder
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import DATA_FILE, DATA_FORMAT
from estimator_kit.contract.labels import CODINGS_KEY, LabelCoding, codings_in
from estimator_kit.contract.wording import flag
from estimator_kit.filesystem import state_files
from input_fns.base.settings import Settings
from input_fns.reading import files

_Encoder = TypeVar("_Encoder", bound=Encoder)

_IF_DELETED = "learn it anew from the same training data"


@dataclasses.dataclass(frozen=True)
class FittedState:
    """What a run keeps of its training data, so that other data reaches the model alike."""

    encoder: Encoder
    settings: dict[str, Any]
    """Those of the `Settings` that decide what the model receives."""
    classes: list[str] | None = None
    label_codings: Mapping[str, LabelCoding] = dataclasses.field(default_factory=dict)
    preprocess: str | None = dataclasses.field(default=None, compare=False)
    """The name of the run's `--preprocess` function."""
    shuffle_seed: int | None = dataclasses.field(default=None, compare=False)
    """Drawn for a run without a seed, so that it too carries on in its order."""
    trial_limit: int | None = dataclasses.field(default=None, compare=False)
    """Set if a vocabulary or scaling was learned from only that many first examples."""
    origin: str = dataclasses.field(default="the training data", compare=False)

    @property
    def class_names(self) -> Sequence[str] | Mapping[str, Sequence[str]] | None:
        """The names for the model's classes: a list, or with several labels one for each."""
        if self.preprocess:  # It may have renumbered the labels.
            return self.names_of_values.get("")
        return self.classes_as_read

    @property
    def classes_as_read(self) -> Sequence[str] | Mapping[str, Sequence[str]] | None:
        """Like `class_names`, whatever a `--preprocess` function makes of the labels."""
        by_label = {**self.encoder.classes_by_label, **self.names_of_values}
        return by_label.get("") or by_label or self.classes

    @property
    def names_of_values(self) -> dict[str, list[str]]:
        """The classes of each label whose whole numbers do not count from 0."""
        codings = self.label_codings.items()
        return {label: list(map(str, each.values)) for label, each in codings if each.values}

    def to_json(self) -> str:
        """Returns the text of `data.json`."""
        fields: dict[str, Any] = {
            "kind": self.encoder.kind,
            "settings": self.settings,
            "classes": self.classes or self.names_of_values.get(""),
            "fitted": self.encoder.to_json(),
            "preprocess": self.preprocess,
            "shuffle_seed": self.shuffle_seed,
            "trial_limit": self.trial_limit,
        }
        if self.label_codings:
            fields[CODINGS_KEY] = {name: x._asdict() for name, x in self.label_codings.items()}
        return state_files.as_text(DATA_FORMAT, fields, indent=1)

    @classmethod
    def load(cls, place: str) -> "FittedState":
        """Reads `data.json`, given the file itself or the model directory or export that has it."""
        choices = [os.path.join(place, folder, DATA_FILE) for folder in ("", "assets.extra")]
        path = next(filter(tf.io.gfile.exists, choices), place)
        if files.is_folder(path):
            raise UsageError(f"{place} has no {DATA_FILE}. Give a trained model's directory.")
        if (fields := state_files.read(path, DATA_FORMAT, _IF_DELETED)) is None:
            raise UsageError(f"{path} does not exist. Check the path.")
        try:
            kind, fitted = fields.pop("kind"), fields.pop("fitted", {})
            fields[CODINGS_KEY] = codings = codings_in(fields)
            if "" in codings and codings[""].values:  # The classes only spell those numbers.
                fields["classes"] = None
            return cls(_encoder(kind, fitted, fields.get("classes")), **fields, origin=path)
        except (TypeError, KeyError) as error:
            raise state_files.damaged(path, error, _IF_DELETED) from None

    def completed(self, settings: Settings) -> Settings:
        """Fills in the settings that were left out, and refuses ones that differ."""
        for name, value in settings.shaping().items():
            earlier = self.settings.get(name)
            if _shown(value).casefold() != _shown(earlier).casefold():
                raise UsageError(
                    f"{flag(name)} is {_shown(value)}, but was {_shown(earlier)} for "
                    f"{self.origin}. Keep that setting, or give a new --model-dir."
                )
        return dataclasses.replace(settings, **self.settings)


def encoder_of(like: FittedState | None, wanted: type[_Encoder]) -> _Encoder | None:
    """Returns the training data's encoder, if there is one and it is of the wanted class."""
    return like.encoder if like and isinstance(like.encoder, wanted) else None


def _encoder(kind: str, fitted: dict[str, Any], classes: list[str] | None) -> Encoder:
    if kind not in parts.ENCODERS:
        return PlainEncoder(kind)
    from_json = pkgutil.resolve_name(parts.ENCODERS[kind].reference)
    return from_json(fitted, classes)


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(str, value))
    return "not set" if value is None else str(value)
