"""Time zones, as people name them."""

import re
from collections import defaultdict
from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

import polars as pl

from sqdl.data.reading.columns import name_words
from sqdl.data.reading.options import ReadOptions
from sqdl.errors import SqdlError

Zone = str | int  # an IANA name, or minutes ahead of UTC

_COMMON: dict[str, Zone] = {
    **dict.fromkeys(("0", "Z", "UTC", "GMT", "COORDINATED UNIVERSAL", "GREENWICH MEAN"), 0),
    **{"CST": -360, "CDT": -300, "PST": -480},  # also of China, Cuba and the Philippines
    **dict.fromkeys(("ET", "EASTERN"), "America/New_York"),
    **dict.fromkeys(("CT", "CENTRAL"), "America/Chicago"),
    **dict.fromkeys(("MT", "MOUNTAIN"), "America/Denver"),
    **dict.fromkeys(("PT", "PACIFIC"), "America/Los_Angeles"),
    "CENTRAL EUROPEAN": "Europe/Paris",
}
_MAYBE_ZONE = re.compile(r"(?:UTC|GMT) ?[+-][\d:]+|(?<=[(\[])[^)\]]+|\w+/[\w/]+|\b[A-Z]{2,4}T$")
_OFFSET = re.compile(r"\(?(?:UTC|GMT)? ?([+-])([0-9]{1,2}):?([0-9]{2})?\b")


def resolve_zone(written: str, options: ReadOptions) -> Zone:
    if (zone := _find(written.upper(), options.timezone)) is not None:
        return zone
    cure = "Replace it in the file with its offset, such as +08:00, or an IANA name."
    if meanings := _abbreviations().get(written.upper()):
        choices = " or ".join(options.spell("timezone", name) for name in meanings.values())
        cure = f"Say which you mean with {choices}."
    raise SqdlError(f"The times are in '{written}', which is not one known time zone. {cure}")


def zone_in_name(column: str) -> str | None:
    """The zone in a header such as `Date (PST)` or `created_utc`."""
    for written in _MAYBE_ZONE.findall(column):
        if _find(written.upper(), "UTC") is not None or re.fullmatch("[A-Z]{2}S?T", written):
            return str(written)
    last = "".join(name_words(column)[1:][-1:]).upper()
    return last if last in ("UTC", "GMT") or re.fullmatch("[ECMP][SD]T|CES?T", last) else None


def localised(wall: pl.Expr, zone: Zone) -> pl.Expr:
    """A repeated hour is its first run, and a skipped one is read an hour later."""
    if isinstance(zone, int):
        return (wall - pl.duration(minutes=zone)).dt.replace_time_zone("UTC")
    return pl.coalesce(
        clock.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        for clock in (wall, wall + pl.duration(hours=1))
    )


def _find(written: str, timezone: str) -> Zone | None:
    if offset := _OFFSET.match(written):
        return int(f"{offset[1]}1") * (60 * int(offset[2]) + int(offset[3] or 0))
    own = _offsets(timezone)  # in the user's own zone, CST may well mean China
    name = re.sub(r" (?:STANDARD |DAYLIGHT |SUMMER )?TIME\b.*", "", written)
    if name in own or name in _COMMON:
        return own[name] if name in own else _COMMON[name]
    if "/" in name:
        return next((zone for zone in available_timezones() if zone.upper() == name), None)
    meanings = _abbreviations().get(name, {})
    return next(iter(meanings)) if len(meanings) == 1 else None


def _offsets(timezone: str) -> dict[str, int]:
    """A zone's abbreviations in winter and summer."""
    moments = (datetime(2024, month, 1, tzinfo=ZoneInfo(timezone)) for month in (1, 7))
    return {
        str(moment.tzname()).upper(): round(offset.total_seconds() / 60)
        for moment in moments
        if (offset := moment.utcoffset()) is not None
    }


@cache
def _abbreviations() -> dict[str, dict[int, str]]:
    """For each abbreviation, its offsets with a zone that uses each."""
    meanings: dict[str, dict[int, str]] = defaultdict(dict)
    for zone in sorted(name for name in available_timezones() if "/" in name):
        for abbreviation, minutes in _offsets(zone).items():
            meanings[abbreviation][minutes] = zone
    return dict(meanings)
