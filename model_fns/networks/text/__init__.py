"""Networks for tokenized text.

In reading order:

- `tokens` finds the token ids, their mask and their segments among the features.
- `cnn` is a small network that trains from scratch.
- `bert` is BERT, pretrained or tiny.
"""
