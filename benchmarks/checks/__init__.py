"""The same checks on the same data, with dq-assets and five peers. Run as `python -m benchmarks.checks`."""
