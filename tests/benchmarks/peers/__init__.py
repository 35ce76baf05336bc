"""The worker for the Python peers: `python -m peers NAME FOLDER`."""
