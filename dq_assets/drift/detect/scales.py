"""Variance-stabilising transforms, so that a series' errors are of one size at every level."""

import numpy as np
from numpy.typing import NDArray

from dq_assets.drift.monitors import MULTIPLICATIVE, PROPORTIONS
from dq_assets.drift.series import Floats

_MAX_LOG = 700  # Beyond this, `exp` overflows.


class Scales:
    """The logarithm for counts and deviations, the arcsine square root for proportions, and none for the rest."""

    def __init__(self, kind: NDArray[np.str_], magnitude: Floats) -> None:
        self._log, self._arcsine = np.isin(kind, MULTIPLICATIVE), np.isin(kind, PROPORTIONS)
        # So that 0 has a logarithm, a count gains 1 and a deviation a hundredth of its usual magnitude.
        self._offset = np.where(kind == "spread", np.nan_to_num(magnitude) * 0.01 + 1e-300, 1)[self._log]

    def transform(self, values: Floats) -> Floats:
        scaled = values.copy()
        scaled[self._log] = np.log(np.maximum(values[self._log].T, 0) + self._offset).T
        scaled[self._arcsine] = np.arcsin(np.sqrt(np.clip(values[self._arcsine], 0, 1)))
        return scaled

    def inverse(self, scaled: Floats) -> Floats:
        values = scaled.copy()
        values[self._log] = (np.exp(np.minimum(scaled[self._log].T, _MAX_LOG)) - self._offset).T
        values[self._arcsine] = np.sin(np.clip(scaled[self._arcsine], 0, np.pi / 2)) ** 2
        return self.clip(values)

    def clip(self, values: Floats) -> Floats:
        """No count is below 0, and no proportion outside 0 to 1."""
        clipped = values.copy()
        clipped[self._log] = np.maximum(values[self._log], 0)
        clipped[self._arcsine] = np.clip(values[self._arcsine], 0, 1)
        return clipped
