"""For tools that still call setup.py. The package is declared in pyproject.toml."""

from setuptools import setup

setup()
