"""Our partitions beside Dagster's own."""

from dataclasses import dataclass
from datetime import date

import dagster as dg
import pytest

from dq_assets.orchestration.keys import partitions_of
from dq_assets.partitions import Daily, add_days, format_key, week_start


@dataclass(frozen=True)
class Weekly(Daily):
    cron = "0 0 * * 1"

    def floor(self, day):
        return week_start(day)

    def step(self, key, steps):
        return add_days(key, 7 * steps)


# Santiago skips midnight, Havana also has it twice, and Lord Howe moves by half an hour.
@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "America/Santiago", "America/Havana", "Australia/Lord_Howe"])
@pytest.mark.parametrize("grain", [Daily, Weekly])
def test_keys_and_windows_agree_across_clock_changes(grain, zone):
    scheme = grain(zone, date(2025, 1, 1), date(2025, 12, 31))
    partitions, keys = partitions_of(scheme), scheme.keys()
    assert partitions.get_partition_keys() == [format_key(key) for key in keys]
    for key in keys:
        theirs = partitions.time_window_for_partition_key(format_key(key))
        assert [moment.timestamp() for moment in scheme.window(key)] == [
            theirs.start.timestamp(),
            theirs.end.timestamp(),
        ]


@pytest.mark.parametrize(("last", "end"), [(None, None), (date(2026, 1, 9), "2026-01-10")])
def test_days_are_dagsters_daily_partitions_so_stored_subsets_still_hold(last, end):
    ours = partitions_of(Daily("Europe/Berlin", date(2026, 1, 1), last))
    daily = dg.DailyPartitionsDefinition("2026-01-01", end, timezone="Europe/Berlin")
    assert ours == daily
    assert ours.get_serializable_unique_identifier() == daily.get_serializable_unique_identifier()
    keys = ["2026-01-02", "2026-01-03", "2026-01-07"]
    stored, subset = daily.subset_with_partition_keys(keys), ours.subset_with_partition_keys(keys)
    assert subset.serialize() == stored.serialize()
    assert dg.serialize_value(subset.to_serializable_subset()) == dg.serialize_value(stored.to_serializable_subset())
