"""Joins the files of a BERT's tokenizer into one `tokenizer.json`, as `transformers` reads them.

There, `tokenizer.json` or `vocab.txt` supplies the pieces. `tokenizer_config.json` overrules both
in how text is normalized and which tokens are special, and three files may list added tokens.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from estimator_kit.contract.errors import UsageError
from estimator_kit.pretrained.architecture import Config, Folder

SPECIAL_TOKENS = {
    "pad_token": "[PAD]",
    "unk_token": "[UNK]",
    "cls_token": "[CLS]",
    "sep_token": "[SEP]",
    "mask_token": "[MASK]",
}

_BERTS_OWN = re.compile(
    r"(Bert|DistilBert|MobileBert|SqueezeBert|ConvBert|Electra|LayoutLM|Lxmert"
    r"|DPR(Context|Question)Encoder)Tokenizer(Fast)?"
)
"""The classes in `transformers` that split text as BERT's does."""
_SPLIT_IN_PYTHON = re.compile(r"(BertJapanese|RoFormer|RoCBert|Phobert|Bertweet)Tokenizer(Fast)?")
"""The classes that split text with code of their own, which no `tokenizer.json` describes."""
_UPPER_CASE_WORD = re.compile(r"[A-Z][a-z]+")
_NAMED_FIRST = ("bos", "eos", "unk", "sep", "pad", "cls", "mask")
"""The order in which `transformers` gives ids to special tokens that the vocabulary lacks."""
_LISTS_OF_SPECIAL = ("additional_special_tokens", "extra_special_tokens")
_MATCHING = ("single_word", "lstrip", "rstrip")
_UNCUT = {"truncation": None, "padding": None}
_CUT_AT_THE_START = {
    "direction": "Left",
    "max_length": 2**31 - 1,  # Only the side counts here. The run's own length applies later.
    "strategy": "LongestFirst",
    "stride": 0,
}


def of_vocabulary(tokens: Sequence[str], lowercase: bool) -> str:
    """Returns the `tokenizer.json` of a vocabulary, in which a token's place is its id."""
    spec = _plain_spec(tokens, lowercase)
    spec["post_processor"] = _post_processor(spec["model"]["vocab"], "[CLS]", "[SEP]")
    special = [_added(token, is_special=True) for token in SPECIAL_TOKENS.values()]
    spec["added_tokens"] = _numbered(special, spec, len(tokens))
    return json.dumps(spec, ensure_ascii=False)


def in_folder(folder: Folder, vocabulary_size: int) -> str | None:
    """Returns the text of a `tokenizer.json` for a model's folder, or None if it has no tokenizer.

    Args:
        vocabulary_size: how many tokens the model has embeddings for.
    """
    whole, listed = folder.json("tokenizer.json"), None
    if not whole and (listed := folder.text("vocab.txt")) is None:
        return None
    try:
        spec = _joined(folder, whole, listed or "", vocabulary_size)
    except UsageError:  # It is a ValueError too.
        raise
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        problem = f"{type(error).__name__}: {error}"
        file = "tokenizer.json" if whole else "vocab.txt"
        raise folder.refusal(
            f"its {file} is damaged, or a file of its settings is ({problem}). Fetch them again."
        ) from None
    # Runs compare their tokenizers as text, so an equal one must keep the order of its keys.
    as_it_was = whole | _UNCUT
    return json.dumps(as_it_was if as_it_was == spec else spec, ensure_ascii=False)


def _joined(folder: Folder, whole: Config, listed: str, vocabulary_size: int) -> Config:
    """Returns the `whole` tokenizer, or else that of the `listed` pieces, with its settings."""
    settings = folder.json("tokenizer_config.json")
    is_berts = _is_berts_own(folder, settings, whole)
    if whole:
        spec = whole | _UNCUT
    else:
        tokens = [line.removesuffix("\r") for line in listed.removesuffix("\n").split("\n")]
        # Google's folders do not say, but only a cased vocabulary has words with capitals.
        spec = _plain_spec(tokens, lowercase=not any(map(_UPPER_CASE_WORD.fullmatch, tokens)))
    if is_berts and settings:
        _set_normalizing(spec, settings, is_googles=not folder.json("config.json"))

    if "added_tokens_decoder" not in settings:  # Later releases have it in place of that file.
        settings |= folder.json("special_tokens_map.json")
    if is_berts:
        settings = SPECIAL_TOKENS | settings
    added = [*_listed_tokens(folder, settings, spec), *_special_tokens(settings)]
    spec["added_tokens"] = _numbered(added, spec, vocabulary_size)
    if is_berts:
        _set_special_tokens(folder, spec, settings)

    if settings.get("split_special_tokens"):
        spec["added_tokens"] = _without_special_pieces(spec)
    side = settings.get("truncation_side") or (whole.get("truncation") or {}).get("direction")
    if str(side).lower() == "left":
        spec["truncation"] = _CUT_AT_THE_START
    return spec


def _is_berts_own(folder: Folder, settings: Config, whole: Config) -> bool:
    """Returns whether the tokenizer is of BERT's class, and refuses one that we cannot follow."""
    kind = settings.get("tokenizer_class") or folder.json("config.json").get("tokenizer_class")
    if not kind or _BERTS_OWN.fullmatch(kind):
        model = whole.get("model", {})
        return bool(not whole or "max_input_chars_per_word" in model)  # Only WordPiece has it.
    if _SPLIT_IN_PYTHON.fullmatch(kind) or not whole:
        raise folder.refusal(
            f"its tokenizer is {kind}, which only `transformers` can run. Choose a model with "
            "BERT's own tokenizer, or one whose tokenizer.json holds all of it."
        )
    return False


def _plain_spec(tokens: Sequence[str], lowercase: bool) -> Config:
    """Returns a WordPiece tokenizer that has no special tokens yet."""
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [],
        "normalizer": _normalizer({}, lowercase),
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": None,
        "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": {token: number for number, token in enumerate(tokens)},
        },
    }


def _normalizer(settings: Config, lowercase: bool) -> Config:
    strips = settings.get("strip_accents")
    return {
        "type": "BertNormalizer",
        "clean_text": True,
        "handle_chinese_chars": bool(settings.get("tokenize_chinese_chars", True)),
        "strip_accents": None if strips is None else bool(strips),
        "lowercase": bool(settings.get("do_lower_case", lowercase)),
    }


def _set_normalizing(spec: Config, settings: Config, is_googles: bool) -> None:
    """Applies `tokenizer_config.json`, which for `transformers` lower-cases unless it says no."""
    lowercase = (spec.get("normalizer") or {}).get("lowercase", True) if is_googles else True
    spec["normalizer"] = _normalizer(settings, lowercase)
    spec["pre_tokenizer"] = {"type": "BertPreTokenizer"}


def _set_special_tokens(folder: Folder, spec: Config, settings: Config) -> None:
    """Names the unknown token, and the two that go around a text."""
    ids = _pieces(spec) | {each["content"]: each["id"] for each in spec["added_tokens"]}
    unknown, start, separator = (_content(settings[f"{x}_token"]) for x in ("unk", "cls", "sep"))
    for token, known in ((unknown, _pieces(spec)), (start, ids), (separator, ids)):
        if token not in known:
            raise folder.refusal(f"its vocabulary lacks {token}. Fetch it again.")
    spec["model"] = spec["model"] | {"unk_token": unknown}
    if (spec.get("post_processor") or {}).get("special_tokens", {}).keys() != {start, separator}:
        spec["post_processor"] = _post_processor(ids, start, separator)


def _post_processor(ids: Mapping[str, int], start: str, separator: str) -> Config:
    return {
        "type": "BertProcessing",
        "sep": [separator, ids[separator]],
        "cls": [start, ids[start]],
    }


def _listed_tokens(folder: Folder, settings: Config, spec: Config) -> list[Config]:
    """Returns the added tokens that have a stated id, in that order."""
    in_spec = {each["id"]: each for each in spec.get("added_tokens", [])}
    if "added_tokens_decoder" in settings:
        by_id = in_spec | {int(number): x for number, x in settings["added_tokens_decoder"].items()}
    else:
        special = {each["content"] for each in _special_tokens(settings)}
        by_id = {
            int(number): {"content": token, "special": token in special}
            for token, number in folder.json("added_tokens.json").items()
        }
        by_id |= in_spec
    return [_added(by_id[number], is_special=False) for number in sorted(by_id)]


def _special_tokens(settings: Config) -> Iterator[Config]:
    """Yields each token that the settings call special, under any of its keys."""
    keys = [f"{name}_token" for name in _NAMED_FIRST]
    keys += [key for key in settings if key.endswith("_token") and key not in keys]
    tokens = [settings.get(key) for key in keys]
    for key in _LISTS_OF_SPECIAL:
        more = settings.get(key) or []
        tokens += more.values() if isinstance(more, dict) else more
    for token in tokens:
        if token and isinstance(token, str | dict):
            yield _added(token, is_special=True)


def _content(token: Any) -> str:
    return str(token["content"] if isinstance(token, dict) else token)


def _added(token: str | Config, is_special: bool) -> Config:
    """Returns an added token without its id. Text is normalized only to match an ordinary one."""
    given = token if isinstance(token, dict) else {}
    is_special = is_special or bool(given.get("special"))
    return {
        "content": _content(token),
        **{name: bool(given.get(name)) for name in _MATCHING},
        "normalized": bool(given.get("normalized", not is_special)),
        "special": is_special,
    }


def _numbered(tokens: Sequence[Config], spec: Config, vocabulary_size: int) -> list[Config]:
    """Gives each added token its piece's id or else the next free one, as `tokenizers` does.

    A new token for which the model has no embedding is left out, and so is spelt in pieces.
    """
    pieces, found = _pieces(spec), dict[str, Config]()
    free = max(pieces.values()) + 1
    for token in tokens:
        content = token["content"]
        if content in found:
            continue
        if content in pieces:
            found[content] = {"id": pieces[content], **token}
        elif free < vocabulary_size:
            found[content] = {"id": free, **token}
            free += 1
    return sorted(found.values(), key=lambda token: token["id"])


def _without_special_pieces(spec: Config) -> list[Config]:
    """Returns the added tokens less those such as [SEP], which a text then cannot name."""
    pieces = _pieces(spec)
    return [x for x in spec["added_tokens"] if not (x["special"] and x["content"] in pieces)]


def _pieces(spec: Config) -> dict[str, int]:
    known = spec["model"]["vocab"]
    return known if isinstance(known, dict) else {x[0]: number for number, x in enumerate(known)}
