"""What a family of pretrained networks declares, and how it reads a model's folder."""

import json
import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from estimator_kit.contract.errors import UsageError
from estimator_kit.filesystem import files

Config = dict[str, Any]


class Folder(NamedTuple):
    name: str
    """As the user gave it."""
    path: str

    def text(self, file: str) -> str | None:
        """Also looks where an export keeps its further files."""
        for inner in ("", "assets.extra"):
            if (content := files.read(os.path.join(self.path, inner, file))) is not None:
                try:
                    return content.decode("utf-8-sig")
                except UnicodeDecodeError:
                    raise self.refusal(f"its {file} is not UTF-8. Fetch it again.") from None
        return None

    def json(self, file: str) -> Config:
        """Returns nothing for a file that is not there."""
        try:
            content = json.loads("{}" if (text := self.text(file)) is None else text)
        except ValueError as error:
            raise self.refusal(f"its {file} is damaged ({error}). Fetch it again.") from None
        if not isinstance(content, dict):
            raise self.refusal(f"its {file} holds no settings. Fetch it again.")
        return content

    def refusal(self, problem: str) -> UsageError:
        return UsageError(f"Cannot use --pretrained={self.name}: {problem}")


class Description(NamedTuple):
    network: str
    """The built-in network that takes the weights, as `--model` names it."""
    config: Config
    """Plain JSON, for that network and for the readers of the data."""
    tokenizer: str | None = None
    """The text of a `tokenizer.json`."""


class Architecture(NamedTuple):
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
