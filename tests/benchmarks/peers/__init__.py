"""The worker for the Python peers: `python -m peers NAME FOLDER`, or `--serve` or `--compile` for the sweep."""
