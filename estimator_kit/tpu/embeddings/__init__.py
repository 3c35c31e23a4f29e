"""TPU embeddings, from ordinary ops on the host's own tables."""
