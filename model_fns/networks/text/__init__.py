"""Networks for tokenized text."""
