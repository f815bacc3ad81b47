"""Hides the stored values of columns that were marked as sensitive later, until they are erased."""
