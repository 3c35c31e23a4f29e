"""Text as sequences of bytes or words, each labelled with the token that follows it."""

import collections
import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf
from typing_extensions import override

from estimator_kit.contract.encoder import Encoder
from estimator_kit.contract.errors import UsageError
from estimator_kit.contract.keys import INPUTS_KEY, LABEL_MASK_KEY
from estimator_kit.contract.serving import Serving
from input_fns.base import hashing, vocabulary
from input_fns.base.data_source import LABELS, Columns
from input_fns.base.findings import Findings, with_progress
from input_fns.base.fitted_state import FittedState, encoder_of
from input_fns.base.formats import Batch, Format, PredictionData
from input_fns.base.indexed import IndexedSource
from input_fns.base.settings import Settings
from input_fns.base.stores import Array, Spool
from input_fns.reading import lines, splitting

PADDING, BOUNDARY, UNKNOWN, FIRST_TOKEN = range(4)
TEXT_KEY = "text"

_DEFAULT_LENGTH = 128
_DEFAULT_VOCABULARY = 10_000
_CHUNK_TOKENS = 1 << 18

Tokenizer = Callable[[bytes], Array]


@dataclasses.dataclass(eq=False)
class TokenEncoder(Encoder):
    """How a language model's text is cut into tokens. Its export does that in the graph."""

    kind = "text"
    is_exclusive = True

    words: list[str] | None
    """The vocabulary, or None if each byte is a token."""
    is_corpus: bool
    """Whether the text was cut into equal windows, rather than at its lines."""

    @classmethod
    def from_json(cls, stored: Mapping[str, Any], classes: list[str] | None) -> "TokenEncoder":
        """Reads what `to_json` returned."""
        return cls(stored["words"], stored.get("is_corpus", False))

    @override
    def to_json(self) -> dict[str, Any]:
        return {"words": self.words, "is_corpus": self.is_corpus}


class TextSource(IndexedSource):
    """A source of token sequences, for predicting each next token.

    Each stored row holds one token more than an example: the last one's label.
    """

    def __init__(
        self,
        paths: list[str],
        name: str,
        settings: Settings,
        like: FittedState | None,
        windows: bool,
    ) -> None:
        """With `windows`, the text is cut into equal pieces. Otherwise a line is an example."""
        self._length = length = settings.sequence_length or _DEFAULT_LENGTH
        encodings = {path: lines.encoding_of(path, settings.encoding) for path in paths}
        is_taken = None
        if side := settings.side:
            if windows:
                raise UsageError(
                    f"--eval-fraction cannot split the running text of {name}. Give its end as "
                    "--eval-data, or --data-format=text to split it by lines."
                )
            is_taken = side.takes(splitting.hashes_of(_filled_lines(encodings)), name)
            name = side.named(name)

        def pieces() -> Iterator[bytes]:
            if is_taken is None:
                return _pieces(encodings, windows)
            return itertools.compress(_filled_lines(encodings), is_taken)

        encoder = encoder_of(like, TokenEncoder)
        if encoder is None:
            words = None
            if settings.tokens == "words":
                words = _words(pieces(), name, settings, length)
            encoder = TokenEncoder(words, is_corpus=windows)
            self.fitted_itself = bool(words)
        self._words = encoder.words
        tokenize, findings = _tokenizer(self._words), Findings()
        self.num_classes = FIRST_TOKEN + (256 if self._words is None else len(self._words))

        if windows:
            rows = _windows(pieces(), tokenize, length)
        else:
            rows = _lines(pieces(), tokenize, length, findings)
        spool = Spool(np.uint16 if self.num_classes <= 1 << 16 else np.int32, length + 1)
        kept = iter(with_progress(itertools.islice(rows, settings.limit), name))
        while chunk := list(itertools.islice(kept, max(1, _CHUNK_TOKENS // length))):
            spool.append(np.stack(chunk))
        if not like and not settings.sequence_length:
            findings.refuse_cutting_most(name, len(spool), length)
        findings.report(name, len(spool))
        findings.note_label(self.num_classes - 1, f"The vocabulary of {name}")
        fitted_state = FittedState(encoder, settings.shaping())
        super().__init__(name, fitted_state, findings, {"tokens": spool})

    @override
    def finish(self, columns: Columns) -> Columns:
        labels = columns["tokens"][:, 1:]
        is_real = tf.not_equal(labels, PADDING)
        return {
            INPUTS_KEY: tf.where(is_real, columns["tokens"][:, :-1], PADDING),
            LABELS: labels,
            LABEL_MASK_KEY: tf.cast(is_real, tf.float32),
        }

    @override
    def served(self, specs: Mapping[str, tf.TensorSpec]) -> Serving:
        pieces = "UTF-8 bytes" if self._words is None else "words, split at white space"
        does = (
            f"`inputs` is `boundary`, then an id for each of the text's {pieces}, cut or padded to "
            "`length`. A line break is `boundary`. Another id is `first` plus the byte, or plus "
            "the word's place in `words`, or else `unknown`."
        )
        ids = {"padding": PADDING, "boundary": BOUNDARY, "unknown": UNKNOWN, "first": FIRST_TOKEN}
        step = {"step": "tokens", "does": does, **ids, "length": self._length, "words": self._words}
        return Serving({TEXT_KEY: tf.TensorSpec([None], tf.string)}, self._encoded, recipe=[step])

    def _encoded(self, raw: Mapping[str, tf.Tensor]) -> Columns:
        """Tokenizes a batch of texts in an export's graph, as `_tokenizer` does in Python."""
        texts = raw[TEXT_KEY]
        if self._words is None:
            pieces = tf.strings.bytes_split(texts)
            values = tf.io.decode_raw(pieces.flat_values, tf.uint8, fixed_length=1)
            ids = tf.cast(tf.reshape(values, [-1]), tf.int32) + FIRST_TOKEN
            ids = tf.where(tf.equal(ids, ord("\n") + FIRST_TOKEN), BOUNDARY, ids)
        else:
            # No text has a NUL, so it can stand for a line break.
            pieces = tf.strings.split(tf.strings.regex_replace(texts, "\n", " \0 "))
            numbers = [BOUNDARY, *range(FIRST_TOKEN, FIRST_TOKEN + len(self._words))]
            lookup = hashing.Lookup(["\0", *self._words], numbers, UNKNOWN)
            ids = lookup.in_graph(pieces.flat_values)
        rows = pieces.with_flat_values(ids).to_tensor(shape=[None, self._length - 1])
        inputs = tf.pad(rows, [[0, 0], [1, 0]], constant_values=BOUNDARY)
        return {INPUTS_KEY: tf.ensure_shape(inputs, [None, self._length])}


def _pieces(encodings: Mapping[str, str], windows: bool) -> Iterator[bytes]:
    """Yields lines. Running text may have a huge one, which comes in parts split at spaces."""
    for path, encoding in encodings.items():
        pending = ""
        for line in lines.lines(path, encoding, split_long=windows):
            if pending:
                start, space, last_word = pending.rpartition(" ")
                if space:
                    yield (start + space).encode()
                    line = last_word + line
                else:
                    yield pending.encode()
            pending = "" if line.endswith("\n") else line
            if not pending:
                yield line.encode()
        if pending:
            yield f"{pending}\n".encode()


def _filled_lines(encodings: Mapping[str, str]) -> Iterator[bytes]:
    return (line for line in _pieces(encodings, windows=False) if line.strip())


def _words(pieces: Iterable[bytes], name: str, settings: Settings, length: int) -> list[str]:
    """Returns the vocabulary: the commonest words, of as much text as a limit leaves."""
    size = settings.vocabulary_size or _DEFAULT_VOCABULARY
    counts: collections.Counter[bytes] = collections.Counter()
    total = 0
    for piece in with_progress(pieces, name):
        words = piece.split()
        vocabulary.count(counts, words, size)
        total += len(words)
        if settings.limit and total >= settings.limit * length:
            break
    return [word.decode() for word in vocabulary.most_common(counts, size)]


def _tokenizer(words: list[str] | None) -> Tokenizer:
    if words is None:
        return lambda text: np.frombuffer(text, np.uint8).astype(np.int32) + FIRST_TOKEN
    ids = {word.encode(): number for number, word in enumerate(words, FIRST_TOKEN)}
    return lambda text: np.array([ids.get(word, UNKNOWN) for word in text.split()], np.int32)


def _row(ids: Array, length: int) -> Array:
    row = np.full(length + 1, PADDING, np.int32)
    row[: len(ids)] = ids[: length + 1]
    return row


def _lines(
    pieces: Iterable[bytes], tokenize: Tokenizer, length: int, findings: Findings
) -> Iterator[Array]:
    """Yields a row for each line that is not blank, with a boundary at each end."""
    for line in pieces:
        if line.strip():
            ids = tokenize(line.removesuffix(b"\n"))
            findings.note_length("text", len(ids) + 1, length)
            yield _row(np.concatenate([[BOUNDARY], ids, [BOUNDARY]]), length)


def _windows(pieces: Iterable[bytes], tokenize: Tokenizer, length: int) -> Iterator[Array]:
    """Yields the running text as rows. Each begins with the last token of the one before."""
    pending = np.array([BOUNDARY])
    for piece in pieces:
        ending = np.array([BOUNDARY] if piece.endswith(b"\n") else [], np.int32)
        pending = np.concatenate([pending, tokenize(piece.removesuffix(b"\n")), ending])
        while len(pending) > length:
            yield pending[: length + 1]
            pending = pending[length:]
    if len(pending) > 1:
        yield _row(pending, length)


def _open(paths: list[str], name: str, settings: Settings, like: FittedState | None) -> TextSource:
    """Opens text files, which are cut as the training text was unless their format is stated."""
    trained = encoder_of(like, TokenEncoder)
    is_corpus = trained is not None and trained.is_corpus and not settings.data_format
    return TextSource(paths, name, settings, like, windows=is_corpus)


def _raw_lines(data: PredictionData) -> Iterator[Batch] | None:
    """Reads each line as an example for `predict`, if the export takes text."""
    if not data.takes_one_text:
        return None
    if data.keep:
        raise UsageError(f"--keep-columns is for tables and records, and {data.name} is text.")
    files = (lines.lines(x, lines.encoding_of(x, data.settings.encoding)) for x in data.paths)
    texts = data.batched(line.removesuffix("\n") for file in files for line in file)
    return (Batch({TEXT_KEY: each}, {TEXT_KEY: each}) for each in texts)


_SETTINGS = ("sequence_length", "tokens", "vocabulary_size")
TEXT = Format(_open, _SETTINGS, r"\.(txt|text|md|tokens|raw)$", raw_batches=_raw_lines)
CORPUS = Format(functools.partial(TextSource, windows=True), _SETTINGS, raw_batches=_raw_lines)
