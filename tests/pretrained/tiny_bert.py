"""A tiny BERT with seeded weights, and its texts. The tests and the fixture script share them."""

import json

import numpy as np
import safetensors.numpy

WORDS = "the a film book was is very not good bad new york paris anna saw in cafe play ##ing ##s"
LETTERS = [*"abcdefghijklmnopqrstuvwxyz"]
VOCABULARY = list(
    dict.fromkeys(
        [
            *["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ",", ".", "!", "'", "東"],
            *WORDS.split(),
            *LETTERS,
            *(f"##{letter}" for letter in LETTERS),
        ]
    )
)
WIDTH, CLASSES, LENGTH = 16, 3, 12
CONFIG = {
    "model_type": "bert",
    "vocab_size": len(VOCABULARY),
    "hidden_size": WIDTH,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 24,
    "max_position_embeddings": 16,
    "type_vocab_size": 2,
}
TEXTS = [
    "The film was very good!",
    "Anna's playing in a CAFÉ, 東京.",
    "bad",
    "the book was not very good , the film was very very bad in new york",
]
PAIRS = [
    ("the film", "a good book"),
    ("the book was not very good in new york", "bad"),
    ("anna saw the film in new york", "the film was not very good in paris"),
    ("anna saw the good film in new york", "the film was very good"),
    ("the film was not very good", "the book was not very bad"),
]
SENTENCES = [["Anna", "saw", "New", "York"], ["playing", "films", ",", "anna's"], ["Paris"]]

REAL_TEXTS = [
    "It is a truth universally acknowledged, that a single man in possession of a good fortune, "
    "must be in want of a wife.",
    "Call me Ishmael. Some years ago—never mind how long precisely…",
]
"""By Jane Austen and Herman Melville."""


def weights():
    """Returns them by their names in `transformers`."""
    layers = {"bert.pooler.dense": (WIDTH, WIDTH), "classifier": (CLASSES, WIDTH)}
    layers["bert.embeddings.LayerNorm"] = (WIDTH,)
    for index in range(CONFIG["num_hidden_layers"]):
        shapes = {
            **{f"attention.self.{name}": (WIDTH, WIDTH) for name in ("query", "key", "value")},
            "attention.output.dense": (WIDTH, WIDTH),
            "attention.output.LayerNorm": (WIDTH,),
            "intermediate.dense": (24, WIDTH),
            "output.dense": (WIDTH, 24),
            "output.LayerNorm": (WIDTH,),
        }
        layers |= {f"bert.encoder.layer.{index}.{name}": x for name, x in shapes.items()}
    tables = {"word": len(VOCABULARY), "position": 16, "token_type": 2}
    shapes = {f"bert.embeddings.{k}_embeddings.weight": (x, WIDTH) for k, x in tables.items()}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    random = np.random.RandomState(0)  # Its draws never change from release to release.
    return {
        name: random.normal("LayerNorm.w" in name, 0.3, shape).astype(np.float32)
        for name, shape in shapes.items()
    }


def write(folder, changed=weights, **config):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(CONFIG | config))
    (folder / "vocab.txt").write_text("\n".join(VOCABULARY) + "\n", "utf-8")
    safetensors.numpy.save_file(changed(), folder / "model.safetensors", {"format": "pt"})
    return folder
