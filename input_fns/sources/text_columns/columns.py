"""A table's text as it was fitted to the training data. `data.json` keeps it."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from input_fns.base.findings import Findings
from input_fns.sources.text_columns import words
from input_fns.sources.text_columns.list_labels import ListLabel
from input_fns.sources.text_columns.tokenizer import Encoded, Tokenizer


@dataclasses.dataclass(frozen=True)
class TextColumns:
    """The one or two columns of text, and how they become `length` tokens."""

    names: list[str]
    length: int
    tokenizer_json: str
    label: ListLabel | None
    """Set if the label is a list. Any other is among the labels of the table's schema."""
    most_tokens: int | None
    """What the pretrained model can take."""

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "TextColumns":
        """Reads what `to_json` returned."""
        label = ListLabel(**stored["label"]) if stored["label"] else None
        return cls(**{**stored, "label": label})

    def to_json(self) -> dict[str, Any]:
        """Returns it as `data.json` keeps it, with the whole tokenizer."""
        return dataclasses.asdict(self)

    @functools.cached_property
    def tokenizer(self) -> Tokenizer:
        """The tokenizer, which is loaded on first use."""
        return Tokenizer(self.tokenizer_json, len(self.names), self.length)

    @property
    def is_by_word(self) -> bool:
        """Whether each word has a tag, so that the text is tokenized word by word."""
        return bool(self.label and self.label.kind == "tags")

    def encoded(self, columns: Mapping[str, pa.Array], findings: Findings) -> Encoded:
        """Tokenizes these rows, and counts in `findings` the examples that are cut."""
        if self.is_by_word:
            encoded = self.tokenizer.encode_words(words.words_in(columns[self.names[0]]))
        else:
            encoded = self.tokenizer.encode_texts([words.texts_in(columns[x]) for x in self.names])
        cut = int((encoded.lengths > self.length).sum())
        findings.most_tokens = self.most_tokens
        findings.note_truncated("+".join(self.names), cut, int(encoded.lengths.max(initial=0)))
        return encoded
