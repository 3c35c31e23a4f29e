"""Files of sentences as tables: CoNLL's word a line, or plain text with a sentence a line."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from input_fns.base.findings import warn
from input_fns.base.selection import folded
from input_fns.reading import lines
from input_fns.sources.tables.readers import header
from input_fns.sources.tables.readers.multi_file import Reader
from input_fns.sources.tables.readers.table import Block, Table

TEXT, LABEL = "text", "label"

_ROWS_IN_A_BLOCK = 4096
_COMMENT = re.compile(r"-DOCSTART-|# ?(sent_id|text|newdoc|newpar|id)\b\S* ?[=\s]|# \S+ = ")
_UNIVERSAL_COLUMNS = 10
_SPAN_TAG = re.compile(r"O|[BIESLU]-\S+")
_SAMPLED_SENTENCES = 200
_HEADINGS, _OF_TAGS = ("word", "words", "token", "tokens"), ("tag", "tags", "label", "labels")

_Cells = list[str]


class Conll(Table):
    """A word and its tag on each line. CoNLL-U gives its parts of speech."""

    def __init__(self, path: str, expected: Sequence[str], encoding: str | None) -> None:
        super().__init__(path, [TEXT, LABEL])
        self._encoding = lines.encoding_of(path, encoding)

    def rename_text_column(self, name: str) -> None:
        self.names[0] = name

    def _blocks(self, names: list[str]) -> Iterator[Block]:
        start = itertools.islice(self._sentences(), _SAMPLED_SENTENCES)
        layout = _Layout.detect([cells for _, cells in start])
        sentences = (
            (line, words)
            for number, (line, cells) in enumerate(self._sentences())
            if (words := layout.words(cells[layout.has_header and not number :]))
        )
        while chunk := list(itertools.islice(sentences, _ROWS_IN_A_BLOCK)):
            kind = pa.list_(pa.string())
            columns = {
                self.names[0]: pa.array([[x[0] for x in cells] for _, cells in chunk], kind),
                LABEL: pa.array([[x[1] for x in cells if x[1:]] for _, cells in chunk], kind),
            }
            places = np.array([line for line, _ in chunk])
            yield Block(places, {name: columns[name] for name in names}, [], len(chunk))

    def _sentences(self) -> Iterator[tuple[int, list[list[str]]]]:
        """Yields each one's first line, and the cells of its words."""
        numbered = enumerate(lines.lines(self.path, self._encoding), 1)
        for is_blank, group in itertools.groupby(numbered, lambda x: not x[1].strip(" \t\n")):
            found = [(i, _cells(x)) for i, x in group if not is_blank and not _COMMENT.match(x)]
            if kept := [cells for _, cells in found if cells]:
                yield found[0][0], kept


class _Layout(NamedTuple):
    word: int
    tag: int
    is_numbered: bool
    has_header: bool

    @classmethod
    def detect(cls, sentences: list[list[_Cells]]) -> "_Layout":
        """Tags of spans show their column. Otherwise the word comes first, and its tag last."""
        rows = [cells for each in sentences for cells in each]
        numbers = [[x[0] for x in each if x[0] != "#"] for each in sentences[1:] or sentences]
        is_numbered = any(x[1:] for x in numbers) and all(map(_counts_up, numbers))
        first = [cell.lower() for cell in rows[0]] if rows else [""]
        has_header = any(x in _HEADINGS for x in first[:-1]) and first[-1].endswith(_OF_TAGS)
        body = [x for x in rows[has_header:] if x[1:] and not (is_numbered and x[0] == "#")]
        spans = [
            index
            for index, column in enumerate(zip(*body, strict=False))
            if all(map(_SPAN_TAG.fullmatch, column))
        ]
        # Numbered files put nested spans after the tags, and others put chunks before them.
        tag = (spans[0] if is_numbered else spans[-1]) if spans else -1
        return cls(is_numbered + (tag == is_numbered), tag, is_numbered, has_header)

    def words(self, sentence: list[_Cells]) -> list[_Cells]:
        """Returns each word, with its tag if it has one."""
        least = max(self.word + (self.tag < 0), self.tag)
        return [
            [x[self.word], x[self.tag]] if len(x) > least else x[self.is_numbered :][:1] or [""]
            for x in sentence
            if not (self.is_numbered and x[0] == "#")
        ]


def _counts_up(cells: _Cells) -> bool:
    return any(cells == [str(first + i) for i in range(len(cells))] for first in (0, 1))


def _cells(line: str) -> list[str]:
    cells = re.split("\t+" if "\t" in line.strip() else " +", line.strip(" \t\n"))
    if len(cells) == _UNIVERSAL_COLUMNS and re.fullmatch(r"[\d.-]+", cells[0]):
        # A range or a fraction stands for words that have lines of their own, or for none.
        return [cells[1], cells[3]] if cells[0].isdecimal() else []
    return cells


def is_conll(start: bytes) -> bool:
    """Tells it by the tags of spans, of which every line of a word has one."""
    first = start.decode("utf-8-sig", "replace").splitlines()[:-1]
    words = [x.split() for x in first if x.strip() and not _COMMENT.match(x) and x[0] != "#"]
    return bool(words) and all(x[1:] and any(map(_SPAN_TAG.fullmatch, x)) for x in words)


class _Lines(Table):
    def __init__(self, path: str, name: str, encoding: str) -> None:
        super().__init__(path, [name])
        self._encoding = encoding

    def _blocks(self, names: list[str]) -> Iterator[Block]:
        texts = (
            (i, x) for i, x in enumerate(lines.lines(self.path, self._encoding), 1) if x.strip()
        )
        while chunk := list(itertools.islice(texts, _ROWS_IN_A_BLOCK)):
            column = pa.array([text.removesuffix("\n") for _, text in chunk], pa.string())
            yield Block(
                np.array([i for i, _ in chunk]), dict.fromkeys(names, column), [], len(chunk)
            )


def with_plain_text_fallback(read: Reader, name: str) -> Reader:
    """Reads a `.txt` file as one text a line, unless it has a header with this name."""

    def opened(path: str, expected: Sequence[str], encoding: str | None) -> Table | None:
        if read is Conll or not re.search(r"\.te?xt(\.gz)?$", path.lower()):
            return read(path, expected, encoding)
        found = lines.encoding_of(path, encoding)
        first = header.find(list(itertools.islice(lines.lines(path, found), 1)), [name])
        if not first or folded(name) not in map(folded, first[1].cells):
            return _Lines(path, name, found)
        if first[0] != "\t":  # A sentence may begin with the column's name.
            warn(
                f"Reading {path} as a table, as its first line names the column {name!r}. "
                "--data-format=csv confirms that. If that line is a text, put an empty one above."
            )
        return read(path, expected, encoding)

    return opened
