"""For job launchers that run `python setup.py sdist`. The metadata is in pyproject.toml."""

from setuptools import setup

# Old and new versions of setuptools share no spelling of the licence in pyproject.toml.
setup(license="Apache-2.0")
