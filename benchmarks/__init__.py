"""Side-by-side timings. Run each as `python -m benchmarks.NAME`; docs/figures.md has the results."""
