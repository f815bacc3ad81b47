"""The scale on which each kind of series errs alike at every level."""

import numpy as np
from numpy.typing import NDArray

from dq_assets.drift.series import Floats


class Scales:
    """Counts and deviations err by a factor, rates by their angle (arcsine), and the rest by an amount."""

    def __init__(self, kind: NDArray[np.str_], size: Floats) -> None:
        """`size` is each series' usual magnitude."""
        self.factor, self.angle = np.isin(kind, ("rows", "distinct", "spread")), np.isin(kind, ("rate", "share"))
        self._offset = np.where(kind == "spread", np.nan_to_num(size) * 0.01 + 1e-300, 1)[self.factor]

    def scaled(self, values: Floats) -> Floats:
        found = values.copy()
        found[self.factor] = np.log(np.maximum(values[self.factor].T, 0) + self._offset).T
        found[self.angle] = np.arcsin(np.sqrt(np.clip(values[self.angle], 0, 1)))
        return found

    def plain(self, scaled: Floats) -> Floats:
        found = scaled.copy()
        found[self.factor] = (np.exp(np.minimum(scaled[self.factor].T, 700)) - self._offset).T
        found[self.angle] = np.sin(np.clip(scaled[self.angle], 0, np.pi / 2)) ** 2
        return self.possible(found)

    def possible(self, values: Floats) -> Floats:
        """No count is below 0, and no rate outside 0 to 1."""
        found = values.copy()
        found[self.factor], found[self.angle] = np.maximum(values[self.factor], 0), np.clip(values[self.angle], 0, 1)
        return found
