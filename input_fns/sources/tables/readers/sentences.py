"""Files of sentences as tables: CoNLL's word a line, or plain text with a sentence a line."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from typing_extensions import override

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
_WORD_HEADINGS, _TAG_HEADINGS = (
    ("word", "words", "token", "tokens"),
    ("tag", "tags", "label", "labels"),
)

_Cells = list[str]


class _Word(NamedTuple):
    text: str
    tag: str | None


class Conll(Table):
    """A CoNLL file, with a word and its tag on each line, as a table with a row for each sentence.

    In CoNLL-U, the tags are the parts of speech.
    """

    def __init__(self, path: str, expected: Sequence[str], encoding: str | None) -> None:
        super().__init__(path, [TEXT, LABEL])
        self._encoding = lines.encoding_of(path, encoding)

    def rename_text_column(self, name: str) -> None:
        """Gives the column of words this name, as the file names none."""
        self.names[0] = name

    @override
    def _blocks(self, names: list[str]) -> Iterator[Block]:
        sentences = self._tagged_sentences()
        while chunk := list(itertools.islice(sentences, _ROWS_IN_A_BLOCK)):
            words = [[word.text for word in sentence] for _, sentence in chunk]
            tags = [[word.tag for word in each if word.tag is not None] for _, each in chunk]
            kind = pa.list_(pa.string())
            columns = {self.names[0]: pa.array(words, kind), LABEL: pa.array(tags, kind)}
            places = np.array([line for line, _ in chunk])
            yield Block(places, {name: columns[name] for name in names}, [], len(chunk))

    def _tagged_sentences(self) -> Iterator[tuple[int, list[_Word]]]:
        """Yields each sentence's first line and its words, by the layout of the file's start."""
        start = itertools.islice(self._sentences(), _SAMPLED_SENTENCES)
        layout = _Layout.detect([rows for _, rows in start])
        for number, (line, rows) in enumerate(self._sentences()):
            if number == 0 and layout.has_header:
                rows = rows[1:]
            if words := layout.words(rows):
                yield line, words

    def _sentences(self) -> Iterator[tuple[int, list[_Cells]]]:
        """Yields each sentence's first line, and the cells of each of its lines."""
        numbered = enumerate(lines.lines(self.path, self._encoding), 1)
        for is_blank, group in itertools.groupby(numbered, lambda x: not x[1].strip(" \t\n")):
            if is_blank:
                continue
            found = [(number, _cells(line)) for number, line in group if not _COMMENT.match(line)]
            if kept := [cells for _, cells in found if cells]:
                first_line, _ = found[0]
                yield first_line, kept


class _Layout(NamedTuple):
    """Which cells of a CoNLL file's lines hold the word and the tag."""

    word: int
    tag: int
    """-1 for the last cell."""
    is_numbered: bool
    """Whether each line starts with the word's number in its sentence."""
    has_header: bool

    @classmethod
    def detect(cls, sentences: list[list[_Cells]]) -> "_Layout":
        """Finds the layout of these sentences.

        Tags of spans, such as B-PER, show their column. Otherwise the word comes first, and its
        tag last.
        """
        is_numbered = _are_numbered(sentences)
        rows = [cells for sentence in sentences for cells in sentence]
        has_header = bool(rows) and _is_header(rows[0])
        if has_header:
            rows = rows[1:]
        if is_numbered:
            rows = [cells for cells in rows if cells[0] != "#"]
        columns = zip(*(cells for cells in rows if len(cells) > 1), strict=False)
        spans = [i for i, column in enumerate(columns) if all(map(_SPAN_TAG.fullmatch, column))]
        tag = -1
        if spans:
            # Numbered files put nested spans after the tags, and others put chunks before them.
            tag = spans[0] if is_numbered else spans[-1]
        first = 1 if is_numbered else 0
        word = first + 1 if tag == first else first
        return cls(word, tag, is_numbered, has_header)

    def words(self, sentence: list[_Cells]) -> list[_Word]:
        """Returns each word, with its tag if its line is long enough to have one."""
        full_width = self.word + 2 if self.tag < 0 else max(self.word, self.tag) + 1
        first = 1 if self.is_numbered else 0
        words = []
        for cells in sentence:
            if self.is_numbered and cells[0] == "#":
                continue
            if len(cells) >= full_width:
                words.append(_Word(cells[self.word], cells[self.tag]))
            else:
                words.append(_Word(cells[first] if len(cells) > first else "", None))
        return words


def _are_numbered(sentences: list[list[_Cells]]) -> bool:
    """Returns whether the first cells count each sentence's words."""
    if len(sentences) > 1:
        sentences = sentences[1:]  # The first may begin with a header.
    numbers = [[cells[0] for cells in sentence if cells[0] != "#"] for sentence in sentences]
    return any(len(each) > 1 for each in numbers) and all(map(_counts_up, numbers))


def _is_header(cells: _Cells) -> bool:
    *others, last = (cell.lower() for cell in cells)
    return any(cell in _WORD_HEADINGS for cell in others) and last.endswith(_TAG_HEADINGS)


def _counts_up(cells: _Cells) -> bool:
    return any(cells == [str(first + i) for i in range(len(cells))] for first in (0, 1))


def _cells(line: str) -> list[str]:
    """Splits a line at tabs, or else at spaces. Of CoNLL-U it keeps the word and its tag."""
    cells = re.split("\t+" if "\t" in line.strip() else " +", line.strip(" \t\n"))
    if len(cells) == _UNIVERSAL_COLUMNS and re.fullmatch(r"[\d.-]+", cells[0]):
        # A range or a fraction stands for words that have lines of their own, or for none.
        return [cells[1], cells[3]] if cells[0].isdecimal() else []
    return cells


def is_conll(start: bytes) -> bool:
    """Returns whether each word's line in a file's start has the tag of a span, such as B-PER."""
    whole_lines = start.decode("utf-8-sig", "replace").splitlines()[:-1]
    rows = [
        line.split()
        for line in whole_lines
        if line.strip() and not _COMMENT.match(line) and not line.startswith("#")
    ]
    return bool(rows) and all(
        len(cells) > 1 and any(map(_SPAN_TAG.fullmatch, cells)) for cells in rows
    )


class _Lines(Table):
    """A text file as a table of one column, with a row for each line that is not blank."""

    def __init__(self, path: str, name: str, encoding: str) -> None:
        super().__init__(path, [name])
        self._encoding = encoding

    @override
    def _blocks(self, names: list[str]) -> Iterator[Block]:
        numbered = enumerate(lines.lines(self.path, self._encoding), 1)
        texts = ((number, line) for number, line in numbered if line.strip())
        while chunk := list(itertools.islice(texts, _ROWS_IN_A_BLOCK)):
            column = pa.array([text.removesuffix("\n") for _, text in chunk], pa.string())
            places = np.array([number for number, _ in chunk])
            yield Block(places, dict.fromkeys(names, column), [], len(chunk))


def with_plain_text_fallback(read: Reader, name: str) -> Reader:
    """Extends `read` to take a `.txt` file as one text a line, in a column `name`.

    A file whose first line names that column is still read as a table.
    """

    def opened(path: str, expected: Sequence[str], encoding: str | None) -> Table | None:
        if read is Conll or not re.search(r"\.te?xt(\.gz)?$", path.lower()):
            return read(path, expected, encoding)
        found = lines.encoding_of(path, encoding)
        first = header.find(list(itertools.islice(lines.lines(path, found), 1)), [name])
        if not first or folded(name) not in map(folded, first.row.cells):
            return _Lines(path, name, found)
        if first.delimiter != "\t":  # A sentence may begin with the column's name.
            warn(
                f"Reading {path} as a table, as its first line names the column {name!r}. "
                "--data-format=csv confirms that. If that line is a text, put an empty one above."
            )
        return read(path, expected, encoding)

    return opened
