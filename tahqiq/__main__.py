"""Runs the command line as `python -m tahqiq`."""

from tahqiq.cli.app import main

if __name__ == "__main__":
    main()
