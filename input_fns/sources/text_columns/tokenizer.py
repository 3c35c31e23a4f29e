"""Turns texts into BERT's features, with the `tokenizers` library."""

import collections
import json
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from estimator_kit.contract import extras
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import TOKEN_KEYS, WORD_STARTS_KEY
from estimator_kit.pretrained import word_pieces
from input_fns.base import vocabulary
from input_fns.base.stores import Array

_WORD = re.compile(r"[^\W_]+|\S")
_ACCENT = re.compile("[\u0300-\u036f]")


class Encoded(NamedTuple):
    """A batch of tokenized examples."""

    features: dict[str, Array]
    lengths: Array
    """How many tokens each example had before any were cut."""


class _Part(NamedTuple):
    """One stretch of an example's row: special tokens such as [CLS], or one of its texts."""

    segment: int
    special_ids: Sequence[int] = ()
    text: int | None = None
    """0 for the first text and 1 for the second."""


class Tokenizer:
    """Turns texts into rows of token ids of one length, with their mask and segments.

    The library only splits text into pieces. It can cut and pad too, but not a sentence that is
    tokenized word by word, and its release 1.0 does not tell how long a text was before the cut.
    """

    def __init__(self, text: str, count: int, length: int) -> None:
        """Takes a `tokenizer.json`, how many texts an example has, and its number of tokens."""
        library = extras.imported("tokenizers", "pretrained", "--text-column")
        self._spec, self._length = json.loads(text), length
        try:
            loaded = library.Tokenizer.from_str(text)
            self._splitter = loaded.compile() if hasattr(loaded, "compile") else loaded
        except Exception as error:  # The library raises no narrower type.
            raise UsageError(f"The tokenizer.json is damaged ({error}). Fetch it again.") from None
        self._template = _template(self._spec["post_processor"] or {}, count)
        self._cuts_start = (self._spec.get("truncation") or {}).get("direction") == "Left"
        self._room = length - sum(len(part.special_ids) for part in self._template)
        if self._room < count:
            least = length - self._room + count
            raise UsageError(f"--sequence-length must be at least {least}, to leave room for text.")

    @property
    def size(self) -> int:
        """The size of the vocabulary."""
        return max(self._ids.values()) + 1

    def vocabulary_file(self) -> str | None:
        """Returns a `vocab.txt`, if the pieces are of the kind that it can hold."""
        if self._spec["model"].get("type", "WordPiece") != "WordPiece":
            return None
        tokens = {number: token for token, number in self._ids.items()}
        return "".join(f"{tokens.get(i, f'[absent{i}]')}\n" for i in range(self.size))

    def encode_texts(self, columns: Sequence[Sequence[str]]) -> Encoded:
        """Tokenizes one column of texts, or two as pairs."""
        pieces = [self._pieces(texts) for texts in columns]
        return self._rows(list(zip(*pieces, strict=True)), self._cuts_start)

    def encode_words(self, sentences: Sequence[Sequence[str]]) -> Encoded:
        """Tokenizes sentences word by word.

        It adds the position of each word's first token, and 0 after the last word that fits.
        """
        words = list(dict.fromkeys(word for sentence in sentences for word in sentence))
        model = self._spec["model"]
        # A word of invisible characters has no piece, and must keep its place.
        unknown = [model["vocab"].get(model["unk_token"], 0) if "unk_token" in model else 0]
        pieces = {
            word: ids or unknown for word, ids in zip(words, self._pieces(words), strict=True)
        }
        joined = [[token for word in sentence for token in pieces[word]] for sentence in sentences]
        encoded = self._rows([(tokens,) for tokens in joined], cuts_start=False)
        offset = len(self._template[0].special_ids)
        starts = np.zeros((len(sentences), self._length), np.int32)
        for row, sentence in zip(starts, sentences, strict=True):
            places = np.cumsum([0, *(len(pieces[word]) for word in sentence)])[:-1]
            kept = places[places < self._room]
            row[: len(kept)] = kept + offset
        return encoded._replace(features=encoded.features | {WORD_STARTS_KEY: starts})

    @property
    def _ids(self) -> dict[str, int]:
        known = self._spec["model"]["vocab"]
        ids = known if isinstance(known, dict) else {x[0]: i for i, x in enumerate(known)}
        return ids | {each["content"]: each["id"] for each in self._spec["added_tokens"]}

    def _pieces(self, texts: Sequence[str]) -> list[list[int]]:
        return [x.ids for x in self._splitter.encode_batch(list(texts), add_special_tokens=False)]

    def _rows(self, examples: Sequence[Sequence[list[int]]], cuts_start: bool) -> Encoded:
        """Cuts each example's texts to fit, adds the special tokens, and pads with 0."""
        ids, mask, segments = np.zeros((3, len(examples), self._length), np.int32)
        for row, texts in enumerate(examples):
            kept = _kept_lengths([len(text) for text in texts], self._room)
            end = 0
            for segment, tokens, text in self._template:
                if text is not None:
                    first = len(texts[text]) - kept[text] if cuts_start else 0
                    tokens = texts[text][first : first + kept[text]]
                start, end = end, end + len(tokens)
                ids[row, start:end] = tokens
                segments[row, start:end] = segment
            mask[row, :end] = 1
        lengths = np.array([sum(map(len, x)) for x in examples], int) + self._length - self._room
        return Encoded(dict(zip(TOKEN_KEYS, (ids, mask, segments), strict=True)), lengths)


def train_vocabulary(texts: Iterable[str], size: int) -> str:
    """Returns a `tokenizer.json` of the commonest words, which spells out the others.

    The library's own trainer breaks ties by chance, and each task of a job must agree.
    """
    words: collections.Counter[str] = collections.Counter()
    for text in texts:
        plain = _ACCENT.sub("", unicodedata.normalize("NFD", text.lower()))
        vocabulary.count(words, _WORD.findall(plain), size)
    letters: collections.Counter[str] = collections.Counter()
    for word, count in words.items():
        letters.update(dict.fromkeys(word, count))
    alphabet = vocabulary.most_common(letters, max(size // 4, 100))
    # Left as letters, a word that comes once teaches the network about those that it never saw.
    common = [word for word in vocabulary.most_common(words, size) if words[word] > 1]
    special = word_pieces.SPECIAL_TOKENS.values()
    tokens = [*special, *alphabet, *(f"##{each}" for each in alphabet), *common]
    return word_pieces.of_vocabulary(list(dict.fromkeys(tokens)), lowercase=True)


def _kept_lengths(lengths: list[int], room: int) -> list[int]:
    """Returns how many tokens to keep of each text, cutting the longer of a pair first.

    That is what `transformers` does.
    """
    if len(lengths) == 1 or sum(lengths) <= room:
        return [min(each, room) for each in lengths]
    shorter = min(*lengths, room // 2)
    return [shorter, room - shorter] if lengths[0] <= lengths[1] else [room - shorter, shorter]


def _template(processor: dict[str, Any], count: int) -> list[_Part]:
    """Returns the parts of an example of `count` texts, by a tokenizer's `post_processor`."""
    if processor.get("type") == "BertProcessing":
        # Each of the two is stored as [token, id].
        start, separator = [processor["cls"][1]], [processor["sep"][1]]
        parts = [_Part(0, start)]
        for text in range(count):
            parts += [_Part(text, text=text), _Part(text, separator)]
        return parts
    if processor.get("type") != "TemplateProcessing":
        raise UsageError(
            "The pretrained model's tokenizer.json does not say where [CLS] and [SEP] go. "
            "Remove it, so that its vocab.txt is used."
        )
    parts = []
    for entry in processor["pair" if count == 2 else "single"]:
        kind, part = next(iter(entry.items()))
        if kind == "Sequence":
            parts.append(_Part(part["type_id"], text="AB".index(part["id"])))
        else:
            parts.append(_Part(part["type_id"], processor["special_tokens"][part["id"]]["ids"]))
    return parts
