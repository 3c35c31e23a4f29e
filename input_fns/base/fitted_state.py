"""What was learned from the training data, and its file, `data.json`."""

import dataclasses
import os
from typing import Any

import tensorflow as tf

from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import DATA_FILE
from estimator_kit.contract.wording import flag
from estimator_kit.filesystem import state_files
from input_fns.base.settings import Settings
from input_fns.reading import files

_FORMAT = 1
_IF_DELETED = "learn it anew from the same training data"


@dataclasses.dataclass(frozen=True)
class FittedState:
    """Lets other data, and an export, reach the model as the training data did."""

    kind: str
    settings: dict[str, Any]
    classes: list[str] | None = None
    fitted: dict[str, Any] = dataclasses.field(default_factory=dict)
    """Plain JSON, whose meaning is up to each kind of source."""
    preprocess: str | None = dataclasses.field(default=None, compare=False)
    shuffle_seed: int | None = dataclasses.field(default=None, compare=False)
    """Drawn for a run without a seed, so that it too carries on in its order."""
    trial_limit: int | None = dataclasses.field(default=None, compare=False)
    """Set if a vocabulary or scaling was learned from only that many first examples."""
    origin: str = dataclasses.field(default="the training data", compare=False)

    def to_json(self) -> str:
        fields = {name: value for name, value in vars(self).items() if name != "origin"}
        return state_files.as_text(_FORMAT, fields, indent=1)

    @classmethod
    def load(cls, place: str) -> "FittedState":
        """Reads the file itself, or the one in a model directory or an export."""
        choices = [os.path.join(place, folder, DATA_FILE) for folder in ("", "assets.extra")]
        path = next(filter(tf.io.gfile.exists, choices), place)
        if files.is_folder(path):
            raise UsageError(f"{place} has no {DATA_FILE}. Give a trained model's directory.")
        if (fields := state_files.read(path, _FORMAT, _IF_DELETED)) is None:
            raise UsageError(f"{path} does not exist. Check the path.")
        try:
            return cls(**fields, origin=path)
        except TypeError as error:
            raise state_files.damaged(path, error, _IF_DELETED) from None

    def completed(self, settings: Settings) -> Settings:
        """Fills in the settings that were left out, and refuses ones that differ."""
        for name, value in settings.shaping().items():
            if _shown(value).casefold() != _shown(earlier := self.settings.get(name)).casefold():
                raise UsageError(
                    f"{flag(name)} is {_shown(value)}, but was {_shown(earlier)} for "
                    f"{self.origin}. Keep that setting, or give a new --model-dir."
                )
        return dataclasses.replace(settings, **self.settings)


def fitted_for(kind: str, like: FittedState | None) -> dict[str, Any] | None:
    """Returns what `like` learned, if it is of use to a source of this kind."""
    return like.fitted if like and like.kind == kind else None


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(str, value))
    return "not set" if value is None else str(value)
