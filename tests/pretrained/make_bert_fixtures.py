"""Writes what `transformers` computes to `fixtures/bert.json`.

Run `python -m tests.pretrained.make_bert_fixtures` with `torch` and `transformers` installed.
"""

import json
import pathlib
import tempfile

import torch
import transformers

from tests.pretrained import tiny_bert as tiny

REAL = "google-bert/bert-base-uncased"


def rounded(tensor):
    return tensor.double().numpy().round(5).tolist()


def of_tiny(folder):
    tokenizer = transformers.BertTokenizerFast.from_pretrained(folder)
    shaped = {"max_length": tiny.LENGTH, "truncation": True, "padding": "max_length"}
    loading = {"num_labels": tiny.CLASSES}
    classifier = transformers.BertForSequenceClassification.from_pretrained(folder, **loading)
    found = {}
    for name, columns in {"texts": [tiny.TEXTS], "pairs": zip(*tiny.PAIRS, strict=True)}.items():
        inputs = tokenizer(*map(list, columns), **shaped, return_tensors="pt")
        found[name] = {key: x.tolist() for key, x in inputs.items()}
        found[name]["logits"] = rounded(classifier(**inputs).logits)
    inputs = tokenizer(tiny.SENTENCES, is_split_into_words=True, **shaped, return_tensors="pt")
    tagger = transformers.BertForTokenClassification.from_pretrained(folder, **loading)
    found["words"] = [
        rounded(logits[[inputs.word_ids(row).index(word) for word in range(len(words))]])
        for row, (words, logits) in enumerate(
            zip(tiny.SENTENCES, tagger(**inputs).logits, strict=True)
        )
    ]
    return found


def main():
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        found = of_tiny(tiny.write(pathlib.Path(folder)))
        tokenizer = transformers.AutoTokenizer.from_pretrained(REAL)
        inputs = tokenizer(tiny.REAL_TEXTS, padding=True, return_tensors="pt")
        found["real_pooled"] = rounded(transformers.BertModel.from_pretrained(REAL)(**inputs)[1])
    path = pathlib.Path(__file__).parent / "fixtures" / "bert.json"
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"transformers": transformers.__version__, **found}) + "\n")


if __name__ == "__main__":
    main()
