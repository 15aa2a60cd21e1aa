"""Speed and success, measured beside the peers. Run `python -m benchmarks --help`."""
