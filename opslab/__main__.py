"""``python -m opslab``."""

from opslab.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
