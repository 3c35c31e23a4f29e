"""Prints `fixtures/tokenizers.json`. It needs only `transformers`:

python tests/pretrained/make_tokenizer_fixtures.py > tests/pretrained/fixtures/tokenizers.json
"""

import json
import pathlib
import tempfile

import tokenizer_folders as folders
import transformers

lines = [f'"transformers": "{transformers.__version__}"']
for name, files in folders.FOLDERS.items():
    with tempfile.TemporaryDirectory() as place:
        folder = folders.write(pathlib.Path(place), files)
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    cut = {"truncation": True, "max_length": folders.LENGTH}
    ids = tokenizer(folders.TEXTS, **cut)["input_ids"]
    ids.append(tokenizer(*folders.PAIR, **cut)["input_ids"])
    lines.append(f"{json.dumps(name)}: {json.dumps(ids, separators=(',', ':'))}")
print("{\n" + ",\n".join(lines) + "\n}")
