"""Thin commands. They import the library only once they run, so that `--help` is quick."""

from fuzzrec.cli.app import main as main
