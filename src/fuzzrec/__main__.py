"""`python -m fuzzrec`."""

from fuzzrec.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
