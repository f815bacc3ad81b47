"""Groups a day's breaches by cause, and finds the series, and so the column and segment, that explain each."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from dq_assets.drift.detect.breaches import Verdicts
from dq_assets.drift.monitors import DUPLICATE_RATE, MONITORS, NULL_RATE, ROW_COUNT, SHARE
from dq_assets.drift.series import WHOLE, Catalogue, Series

_ORDER = {name: place for place, name in enumerate(MONITORS)}


@dataclass
class Cause:
    lead: int
    places: list[int]


def causes_of(catalogue: Catalogue, verdicts: Verdicts, breaches: Sequence[int]) -> list[Cause]:
    by_column: dict[tuple[str | None, str], list[int]] = defaultdict(list)
    for place in breaches:
        series = catalogue.series[place]
        by_column[series.column, "" if series.column or series.monitor in MONITORS else series.monitor].append(place)
    found = [Cause(_lead(catalogue, verdicts, places), places) for places in by_column.values()]
    # A renamed value comes before the row counts that it moves.
    found.sort(
        key=lambda each: (not _is_renaming(catalogue, verdicts, each), _rank(catalogue, each.lead), -len(each.places))
    )
    causes: list[Cause] = []
    for each in found:
        if earlier := next((cause for cause in causes if _explains(catalogue, cause, each)), None):
            earlier.places += each.places
        else:
            causes.append(each)
    return causes


def overlap(one: Series, other: Series) -> bool:
    """Whether their segments can share rows."""
    ours, theirs = one.where, other.where
    return all(ours[name] == theirs[name] for name in ours.keys() & theirs.keys())


def _rank(catalogue: Catalogue, place: int) -> int:
    return _ORDER.get(catalogue.monitor(catalogue.series[place]).name, len(_ORDER))


def _lead(catalogue: Catalogue, verdicts: Verdicts, places: Sequence[int]) -> int:
    """Of the most telling monitor, the segment in which one even change would best account for all that moved."""
    renamed = [place for place in places if verdicts.new[place]]
    best = min(_rank(catalogue, place) for place in places)
    candidates = [place for place in renamed or places if renamed or _rank(catalogue, place) == best]

    def evidence(place: int) -> tuple[float, int]:
        change, rows = verdicts.value[place] - np.nan_to_num(verdicts.expected[place]), verdicts.rows[place]
        counts = catalogue.facts.kind[place] in ("rows", "distinct")
        weight = 1 / max(np.nan_to_num(verdicts.expected[place]), 1) if counts else rows
        # Where a segment is the whole table, the whole table is the plainer thing to say.
        return float(f"{change**2 * weight:.6g}"), -len(catalogue.series[place].where)

    lead = max(candidates, key=evidence)
    # Percentiles do not add up across segments, so the means say where a change of level lies.
    series = catalogue.series
    means = [catalogue.places.get(Series(series[place].column, "mean", series[place].segment), -1) for place in places]
    means = [place for place in means if place >= 0 and not np.isnan(verdicts.expected[place] + verdicts.value[place])]
    levels = series[lead].monitor in ("zero_rate", "negative_rate") and set(means) & set(places)
    if means and (levels or catalogue.facts.kind[lead] in ("quantile", "tail", "spread")):
        segment = series[max(means, key=evidence)].segment
        return min((place for place in places if series[place].segment == segment), key=partial(_rank, catalogue))
    return lead


def _is_renaming(catalogue: Catalogue, verdicts: Verdicts, cause: Cause) -> bool:
    return bool(verdicts.new[cause.lead]) and catalogue.series[cause.lead].monitor == SHARE


def _explains(catalogue: Catalogue, cause: Cause, effect: Cause) -> bool:
    first, second = catalogue.series[cause.lead], catalogue.series[effect.lead]
    if first.segment == second.segment and (first.segment != WHOLE or first.monitor == second.monitor):
        return True
    if first.column in second.where:  # The segments of a column that broke.
        return True
    # Lost or added rows change the mix, and so every average. They do not make values go missing.
    if first.monitor in (ROW_COUNT, DUPLICATE_RATE):
        if second.monitor == DUPLICATE_RATE or catalogue.facts.kind[effect.lead] in ("rows", "distinct"):
            return overlap(first, second)
        return first.segment != WHOLE and overlap(first, second) and second.monitor not in (NULL_RATE, "empty_rate")
    # Columns that fail together, as when a source drops them, fail in the same segments.
    shared = {catalogue.series[each][1:3] for each in cause.places} & {
        catalogue.series[each][1:3] for each in effect.places
    }
    return first.monitor == second.monitor and second[1:3] in shared and first[1:3] in shared
