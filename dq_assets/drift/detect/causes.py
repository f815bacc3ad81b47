"""Root causes: groups a day's breaches, and finds the series that explains each group."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from dq_assets.drift.detect.breaches import DriftEvaluation
from dq_assets.drift.monitors import COUNTS, DUPLICATE_RATE, MONITORS, NULL_RATE, ROW_COUNT, SHARE
from dq_assets.drift.series import WHOLE, Catalogue, Series

_RANKS = {name: rank for rank, name in enumerate(MONITORS)}


@dataclass
class Cause:
    lead: int  # The index of the series that explains it best.
    indexes: list[int]


def causes_of(catalogue: Catalogue, today: DriftEvaluation, breaches: Sequence[int]) -> list[Cause]:
    by_column: dict[tuple[str | None, str], list[int]] = defaultdict(list)
    for index in breaches:
        series = catalogue.series[index]
        is_apart = not series.column and series.monitor not in MONITORS  # A custom monitor of the whole row.
        by_column[series.column, series.monitor if is_apart else ""].append(index)

    def precedence(cause: Cause) -> tuple[bool, int, int]:
        # A renamed value comes before the row counts that it moves.
        is_renaming = today.new[cause.lead] and catalogue.series[cause.lead].monitor == SHARE
        return not is_renaming, _rank(catalogue, cause.lead), -len(cause.indexes)

    candidates = [Cause(_lead(catalogue, today, indexes), indexes) for indexes in by_column.values()]
    causes: list[Cause] = []
    for candidate in sorted(candidates, key=precedence):
        if earlier := next((cause for cause in causes if _explains(catalogue, cause, candidate)), None):
            earlier.indexes += candidate.indexes
        else:
            causes.append(candidate)
    return causes


def overlap(first: Series, second: Series) -> bool:
    """Whether their segments can share rows."""
    ours, theirs = first.where, second.where
    return all(ours[name] == theirs[name] for name in ours.keys() & theirs.keys())


def _rank(catalogue: Catalogue, index: int) -> int:
    return _RANKS.get(catalogue.monitor(catalogue.series[index]).name, len(_RANKS))


def _lead(catalogue: Catalogue, today: DriftEvaluation, indexes: Sequence[int]) -> int:
    """Of the first monitor in rank, the segment in which one even change would best account for all that moved."""
    series, kind, rank = catalogue.series, catalogue.meta.kind, partial(_rank, catalogue)

    def chi_square(index: int) -> tuple[float, int]:
        expected = np.nan_to_num(today.expected[index])
        weight = 1 / max(expected, 1) if kind[index] in COUNTS else today.rows[index]
        # Rounded, so that a segment that is the whole table ties with it, and the simpler one wins.
        return float(f"{(today.value[index] - expected) ** 2 * weight:.6g}"), -len(series[index].where)

    best_rank = min(map(rank, indexes))
    new = [index for index in indexes if today.new[index]]
    lead = max(new or [index for index in indexes if rank(index) == best_rank], key=chi_square)
    # Percentiles do not add up across segments, so the means locate a level shift.
    means = [
        catalogue.indexes.get(Series(series[index].column, "mean", series[index].segment), -1) for index in indexes
    ]
    means = [index for index in means if index >= 0 and not np.isnan(today.expected[index] + today.value[index])]
    moved_the_mean = series[lead].monitor in ("zero_rate", "negative_rate") and set(means) & set(indexes)
    if means and (moved_the_mean or kind[lead] in ("quantile", "tail", "spread")):
        segment = series[max(means, key=chi_square)].segment
        return min((index for index in indexes if series[index].segment == segment), key=rank)
    return lead


def _explains(catalogue: Catalogue, cause: Cause, effect: Cause) -> bool:
    first, second = catalogue.series[cause.lead], catalogue.series[effect.lead]
    if first.segment == second.segment and (first.segment != WHOLE or first.monitor == second.monitor):
        return True
    if first.column in second.where:  # The segments of a column that broke.
        return True
    # Lost or added rows change the mix, and so every average. They do not make values go missing.
    if first.monitor in (ROW_COUNT, DUPLICATE_RATE):
        if second.monitor == DUPLICATE_RATE or catalogue.meta.kind[effect.lead] in COUNTS:
            return overlap(first, second)
        return first.segment != WHOLE and overlap(first, second) and second.monitor not in (NULL_RATE, "empty_rate")

    def segments(group: Cause) -> set[str]:
        members = (catalogue.series[index] for index in group.indexes)
        return {series.segment for series in members if series.monitor == first.monitor}

    # Columns that fail together, as when a source drops them, fail in the same segments.
    return first.monitor == second.monitor and {first.segment, second.segment} <= segments(cause) & segments(effect)
