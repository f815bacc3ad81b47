"""How quiet, how sharp and how quick drift detection is."""
