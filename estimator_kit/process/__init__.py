"""This process's memory, signals and children."""
