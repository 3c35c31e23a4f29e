"""Pretrained models: where they are, what they say of themselves, and their weights."""
