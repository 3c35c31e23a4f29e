"""Tiny BERT folders whose tokenizers are set up in each way that `transformers` knows."""

import json

WORDS = [
    "[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "<s>", "</s>", "<unk>",
    "paris", "Paris", "cafe", "café", "Café", "Cafe", "北", "京", "北京",
    "co", "##vid", "##s", "the", "[", "]", "<", ">", "e", "mask", "[unused0]", ".",
]  # fmt: skip
NEXT = len(WORDS)
LENGTH = 24
TEXTS = [
    "Paris paris Café café 北京",
    "covid Covid COVIDs thecovid the covid.",
    "[MASK] [mask] <e> <E> the<e>. [unused0] [SEP] <s> zzz",
    "paris . " * 9 + "the cafe " * 9,
]
PAIR = ("Paris covid " * 6 + "<e>", "café " * 12 + "zzz")


def token(content, special=False, **more):
    usual = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": not special}
    return {"content": content, **usual, "special": special, **more}


def whole(added=(), **normalizing):
    """Returns a `tokenizer.json`."""
    usual = {"clean_text": True, "handle_chinese_chars": True, "strip_accents": None}
    special = [token(word, True, id=number) for number, word in enumerate(WORDS[:5])]
    return {
        "version": "1.0", "truncation": None, "padding": None, "decoder": None,
        "added_tokens": [*special, *added],
        "normalizer": {"type": "BertNormalizer", **usual, "lowercase": True, **normalizing},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "sep": ["[SEP]", 3], "cls": ["[CLS]", 2]},
        "model": {
            "type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100, "vocab": {x: i for i, x in enumerate(WORDS)},
        },
    }  # fmt: skip


def settings(**given):
    return {"tokenizer_config.json": {"model_max_length": 512, **given}}


def decoder(*tokens):
    return {str(number): each for number, each in enumerate(tokens, NEXT)}


_OTHERS = {"cls_token": "<s>", "sep_token": "</s>", "unk_token": "<unk>"}
_COVID = {"added_tokens.json": {"covid": NEXT}}
_EITHER = {
    "silent": settings(),
    "cased": settings(do_lower_case=False),
    "accents kept": settings(do_lower_case=True, strip_accents=False),
    "cased without accents": settings(do_lower_case=False, strip_accents=True),
    "chinese unsplit": settings(tokenize_chinese_chars=False),
    "other special tokens": settings(**_OTHERS),
    "a map of special tokens": settings() | {"special_tokens_map.json": _OTHERS},
    "a map with settings": settings()
    | {"special_tokens_map.json": {"mask_token": {"content": "<e>", "single_word": True}}},
    "a map beside a decoder": settings(added_tokens_decoder={})
    | {"special_tokens_map.json": _OTHERS},
    "an old AddedToken": settings(eos_token={"__type": "AddedToken", "content": "<e>"}),
    "added": settings() | _COVID,
    "added and cased": settings(do_lower_case=False) | _COVID,
    "added in capitals": settings() | {"added_tokens.json": {"<E>": NEXT + 1, "COVID": NEXT}},
    "added after a gap": settings() | {"added_tokens.json": {"covid": NEXT + 3}},
    "added and special": settings(additional_special_tokens=["<e>", "[unused0]"])
    | {"added_tokens.json": {"<e>": NEXT + 1, "covid": NEXT}},
    "special by the map": settings()
    | {"special_tokens_map.json": {"additional_special_tokens": ["<e>"]}},
    "special and new": settings(bos_token="covid", additional_special_tokens=["<e>"]),
    "extra": settings(extra_special_tokens={"entity_token": "<e>"}),
    "a decoder": settings(
        added_tokens_decoder=decoder(token("covid", single_word=True), token("<e>", True))
    ),
    "a decoder beside the old file": settings(added_tokens_decoder=decoder(token("<e>"))) | _COVID,
    "special tokens split": settings(split_special_tokens=True),
    "cut at the start": settings(truncation_side="left"),
    "fast": settings(tokenizer_class="BertTokenizerFast", do_lower_case=False),
    "DistilBERT's": settings(tokenizer_class="DistilBertTokenizer", do_lower_case=False),
    "ELECTRA's": settings(tokenizer_class="ElectraTokenizer", do_lower_case=False),
}
_GENERIC = settings(tokenizer_class="PreTrainedTokenizerFast", do_lower_case=True)
FOLDERS = {
    **{f"vocab.txt, {name}": files for name, files in _EITHER.items()},
    **{f"whole, {name}": files | {"tokenizer.json": whole()} for name, files in _EITHER.items()},
    "whole, alone": {"tokenizer.json": whole([token("covid", id=NEXT)])},
    "whole, cased and overruled": settings() | {"tokenizer.json": whole(lowercase=False)},
    "whole, of no class": _GENERIC | {"tokenizer.json": whole(lowercase=False)},
    "whole, of no class and added": _GENERIC | _COVID | {"tokenizer.json": whole()},
}


def write(folder, files, **config):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "vocab.txt").write_text("\n".join(WORDS) + "\n", "utf-8")
    for name, content in ({"config.json": {"model_type": "bert", **config}} | files).items():
        (folder / name).write_text(json.dumps(content))
    return str(folder)
