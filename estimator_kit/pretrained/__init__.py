"""Finds the model that `--pretrained` names, and reads its config and its weights.

In reading order:

- `model` has `Pretrained`, which is all that the rest of the kit uses.
- `hub` finds the model's folder, and fetches it from Hugging Face if need be.
- `architecture` says what a family of models must declare. `bert` and `resnet` are the two.
- `word_pieces` joins the files of a BERT's tokenizer into one `tokenizer.json`.
- `weights` reads safetensors and TensorFlow checkpoints.
"""
