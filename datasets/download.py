#!/usr/bin/env python3
"""Download the public datasets and convert them. See README.md, or run with --help."""

import sys

from convert.cli import main

if __name__ == "__main__":
    sys.exit(main())
