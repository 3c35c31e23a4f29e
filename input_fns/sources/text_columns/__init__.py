"""Tables whose features are one text or a pair, which `--text-column` names."""
