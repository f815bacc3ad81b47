"""Fast paths. Each gives exactly what the plain SQL gives, and a property test holds it to that.

`dispatch.py` lists those for a whole relation. `rollup` and `percentiles` are for segments: see metrics/segments.py.
"""
