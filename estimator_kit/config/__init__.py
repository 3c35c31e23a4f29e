"""Options, from flags and files to a RunConfig."""
