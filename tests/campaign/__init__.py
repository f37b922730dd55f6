"""The fault campaign that docs/reliability.md describes: `python -m tests.campaign --help`."""
