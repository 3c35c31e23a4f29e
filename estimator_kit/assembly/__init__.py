"""Turns flags into a Job. The only package that imports the builders, and it does so by name."""
