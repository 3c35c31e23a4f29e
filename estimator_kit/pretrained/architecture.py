"""What a family of pretrained networks declares, and how it reads a model's folder."""

import json
import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from estimator_kit.contract.errors import UsageError
from estimator_kit.filesystem import files

Config = dict[str, Any]


class Folder(NamedTuple):
    """A model's folder, whose small files are read with errors that name `--pretrained`."""

    name: str
    """As the user gave it."""
    path: str

    def text(self, file: str) -> str | None:
        """Returns a file's text, or None. It also looks in an export's `assets.extra`."""
        for inner in ("", "assets.extra"):
            if (content := files.read(os.path.join(self.path, inner, file))) is not None:
                try:
                    return content.decode("utf-8-sig")
                except UnicodeDecodeError:
                    raise self.refusal(f"its {file} is not UTF-8. Fetch it again.") from None
        return None

    def json(self, file: str) -> Config:
        """Returns the settings in a JSON file, or an empty dict if the file is not there."""
        try:
            text = self.text(file)
            content = {} if text is None else json.loads(text)
        except ValueError as error:
            raise self.refusal(f"its {file} is damaged ({error}). Fetch it again.") from None
        if not isinstance(content, dict):
            raise self.refusal(f"its {file} holds no settings. Fetch it again.")
        return content

    def refusal(self, problem: str) -> UsageError:
        """Returns the error that says why this model cannot be used."""
        return UsageError(f"Cannot use --pretrained={self.name}: {problem}")


class Description(NamedTuple):
    """What a model's folder says about it, apart from its weights."""

    network: str
    """The built-in network that takes the weights, as `--model` names it."""
    config: Config
    """Plain JSON, for that network and for the readers of the data."""
    tokenizer: str | None = None
    """The text of a `tokenizer.json`."""


class Architecture(NamedTuple):
    """What the kit knows of one family of pretrained models, such as BERT."""

    describe: Callable[[Folder], Description | None]
    """Returns None for a model of another family."""
    our_name: Callable[[str], str | None]
    """Takes a weight's name in PyTorch, and returns that of our variable if there is one."""
    body: str
    """A regular expression for the variables that a model of this family must supply."""
    classifier: Mapping[str, int]
    """The variables of the last layer, each with its axis of classes."""
    sidecars: Callable[[Config], Mapping[str, str]] = lambda config: {}
    """Returns the files from which other programs learn the architecture."""
