"""Inputs and flags for a tiny BERT. The tests and the fixture script share them."""

import json
import random

WORDS = ["good", "bad", "film", "book", "a", "the", "very", "is"]
CONFIG = {
    "vocab_size": 13,
    "hidden_size": 8,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 16,
    "max_position_embeddings": 16,
    "type_vocab_size": 2,
    "initializer_range": 0.3,
    "hidden_dropout_prob": 0.1,
}


def write_inputs(folder):
    rng = random.Random(0)

    def sentence():
        return " ".join([*rng.sample(WORDS[2:], 3), rng.choice(WORDS[:2])])

    (folder / "config.json").write_text(json.dumps(CONFIG))
    (folder / "vocab.txt").write_text(
        "\n".join(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS])
    )
    documents = ("\n".join(sentence() for _ in range(6)) for _ in range(8))
    (folder / "corpus.txt").write_text("\n\n".join(documents))
    held_out = [sentence() for _ in range(21)]
    splits = {"train": [sentence() for _ in range(64)], "dev": held_out, "test": held_out}
    for split, texts in splits.items():
        if split == "test":
            rows = ["index\tsentence", *(f"{index}\t{text}" for index, text in enumerate(texts))]
        else:
            rows = [f"made-up\t{int('good' in text)}\t\t{text}" for text in texts]
        (folder / f"{split}.tsv").write_text("\n".join(rows))


def classifier(*flags):
    """Trains only briefly, as confident predictions would hide small differences."""
    return [
        *[
            "-m",
            "bert.run_classifier",
            "--task_name=cola",
            "--data_dir=.",
            "--vocab_file=vocab.txt",
        ],
        *["--bert_config_file=config.json", "--max_seq_length=8", "--output_dir=classifier"],
        *["--train_batch_size=16", "--learning_rate=0.01", "--num_train_epochs=2", *flags],
    ]
