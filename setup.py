"""For job launchers that run `python setup.py sdist`. The metadata is in pyproject.toml."""

from setuptools import setup

setup()
