"""Which files belong to which day, by a path with `{date}` or else by their names."""

import glob
import re
from collections.abc import Mapping
from datetime import date
from pathlib import Path
from typing import NamedTuple

from dq_assets.config.dated_paths import any_day, dated, day_in, days_sharing_files, names_a_time
from dq_assets.errors import DqError
from dq_assets.onboarding.sample.dated_names import DatePattern, date_patterns
from dq_assets.sources.locate import FileListing, locate
from dq_assets.storage import Options


class DailyFiles(NamedTuple):
    path: str  # With `{date}`.
    days: Mapping[date, FileListing]  # What a run finds there.
    unread: tuple[str, ...] = ()  # The other files that were asked for.


def by_path(path: str, options: Options) -> DailyFiles:
    if names_a_time(path) or days_sharing_files(path, date(2000, 1, 1), None):
        raise DqError(
            "Its `{date:…}` must name one day: the year, the month and the day, with `*` for a time of day. "
            "If each row says its day, name the folder.",
            path,
        )
    every = locate(any_day(path), Path(), options=options)
    parts = path.split("/")
    tail = "/".join(parts[next(index for index, part in enumerate(parts) if "{date" in part or glob.has_magic(part)) :])
    days = {day for file in every.files if (day := day_in(tail, every.name_of(file)))}
    listing = {day: listing for day in sorted(days) if (listing := locate(path, Path(), day, options)).files}
    if not listing:
        raise DqError(f"No file has such a name. Today's would be {dated(path, date.today())}.", path)
    return DailyFiles(path, listing)


def by_names(listing: FileListing) -> list[DailyFiles]:
    """One for each way to read the names."""
    if listing.kind != "files" or listing.inner_table:
        return []
    names = [listing.name_of(file) for file in listing.files]
    # A folder such as `dt=2026-01-31` gives its rows a date column.
    if all(re.search(r"=\d{4}-\d\d-\d\d/", name) for name in names):
        return []
    return [files for named in date_patterns(names) if (files := _confirmed(listing, named))]


def _confirmed(listing: FileListing, named: DatePattern) -> DailyFiles | None:
    """The path, if it gives each day just its files. A day's folder is taken whole, if that comes to the same."""
    by_day: dict[date, set[Path]] = {}
    for name, day in named.days.items():
        by_day.setdefault(day, set()).add(listing.root / name)
    unread = tuple(name for file in listing.files if (name := listing.name_of(file)) not in named.days)
    folder = re.sub(r"(.*\{date[^}]*\}[^/]*)/.*", r"\1", named.pattern)
    for pattern in dict.fromkeys([folder, named.pattern]):
        path = f"{str(listing.root).rstrip('/')}/{pattern}"
        days = {day: locate(path, Path(), day, listing.options) for day in sorted(by_day)}
        if all(set(days[day].files) == by_day[day] for day in days):
            return DailyFiles(path, days, unread)
    return None
