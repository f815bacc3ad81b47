"""Removes the stored values of columns that were marked as sensitive later, and masks them until then."""
