"""A date or a time of day as people write it, in seconds since 1970."""

import calendar
import re
from datetime import date, datetime

_EPOCH = date(1970, 1, 1).toordinal()
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    spelled: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelled in (name, name[:3], name[:4])
}
# Hours east of Greenwich. A name that several zones share, such as IST, is left out.
_AMERICAS = {"hst": -10, "akst": -9, "akdt": -8, "pst": -8, "pdt": -7, "mst": -7, "mdt": -6}
_AMERICAS |= {"cst": -6, "cdt": -5, "est": -5, "edt": -4}
_EUROPE = {"wet": 0, "west": 1, "bst": 1, "cet": 1, "mez": 1, "cest": 2, "mesz": 2, "eet": 2}
_EUROPE |= {"eest": 3, "msk": 3}
_PACIFIC = {"jst": 9, "kst": 9, "acst": 9.5, "acdt": 10.5, "aest": 10, "aedt": 11}
_PACIFIC |= {"nzst": 12, "nzdt": 13}
_ZONES = {"z": 0, "utc": 0, "gmt": 0, **_AMERICAS, **_EUROPE, **_PACIFIC}
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +")
_CLOCK = re.compile(
    r"""(?:^|,?\ +|(?<=\d)[t_])(?P<hour>\d{1,2}):(?P<minute>[0-5]\d)
    (?::(?P<second>[0-6]\d(?:[.,]\d+)?))?(?:\ ?(?P<half>[ap])\.?m\b\.?)?
    \ ?(?:utc|gmt)?(?:(?P<hours>[-+]\d\d?)(?::?(?P<minutes>\d\d))?)?
    \ ?[(\[]?(?P<zone>[a-z][a-z_/ ]*)?[)\]]?(?P<year>\ \d{4})?$""",
    re.VERBOSE,
)
_YEAR_FIRST = re.compile(r"(\d{4})([-/.])(\d\d?)\2(\d\d?)|(\d{4})-(\d\d)")
# 1.2.10 is a version, so beside points a short year needs two-digit days and months.
_YEAR_LAST = re.compile(
    r"(\d\d?)([-/])(\d\d?)\2(\d\d|\d{4})|(\d\d)\.(\d\d)\.(\d\d)|(\d\d?)\. ?(\d\d?)\. ?(\d{4})"
)
_DAY_MONTH = re.compile(r"(?:(\d\d?)(?:st|nd|rd|th|\.)?[- /]?)?([a-z]+)\.?[- /,]*(\d{4}|\d\d)")
_MONTH_DAY = re.compile(r"([a-z]+)\.? +(\d\d?)(?:st|nd|rd|th)?,? +(\d{4})")

ORDERS = ("day first", "month first", "year first")
ZONED, UNZONED, TIME_OF_DAY = "a time zone", "", "no date"


def read_time(text: str) -> tuple[str, dict[str, float]] | None:
    """The clock that it is on, and its seconds under each of the `ORDERS` that fits.

    Times compare only on the same clock: zoned, unzoned, dateless, or a zone that we do not know.
    """
    text = _WEEKDAY.sub("", text.lower())
    clock, seconds = UNZONED, 0.0
    if found := _CLOCK.search(text):
        clock, seconds = _read_clock(found)
        text = text[: found.start()] + (found["year"] or "")
        if not text and int(found["hour"]) > 24 and not found["second"]:
            return None  # minutes and seconds, which must not be compared with hours
        if not text:
            return TIME_OF_DAY, dict.fromkeys(ORDERS, seconds)
    days = {order: _day_number(*parts) for order, parts in _dates(text).items()}
    times = {order: day * 86_400 + seconds for order, day in days.items() if day is not None}
    return (clock, times) if times else None


def _read_clock(found: re.Match[str]) -> tuple[str, float]:
    hour, clock, offset = int(found["hour"]), ZONED, 0.0
    if found["half"]:
        hour = hour % 12 + 12 * (found["half"] == "p")
    if found["hours"]:
        minutes = abs(int(found["hours"])) * 60 + int(found["minutes"] or 0)
        offset = minutes * (-60 if found["hours"][0] == "-" else 60)
    elif (zone := (found["zone"] or "").strip()) in _ZONES:
        offset = _ZONES[zone] * 3_600
    elif not re.search("utc|gmt", found[0]):
        clock = zone.upper()
    second = float((found["second"] or "0").replace(",", "."))
    return clock, hour * 3_600 + int(found["minute"]) * 60 + second - offset


def _dates(text: str) -> dict[str, tuple[str, str | int, str]]:
    """The year, month and day under each order."""
    if found := _YEAR_FIRST.fullmatch(text):
        year, month, day = found.group(1, 3, 4) if found[1] else (found[5], found[6], "1")
        return dict.fromkeys(ORDERS, (year, month, day))
    if found := _YEAR_LAST.fullmatch(text):
        a, b, c = (part for part in found.groups() if part and part.isdigit())
        readings = [(c, b, a), (c, a, b), *[(a, b, c)] * (len(a) == len(c) == 2)]
        return dict(zip(ORDERS, readings, strict=False))
    if (found := _MONTH_DAY.fullmatch(text)) and found[1] in _MONTHS:
        return dict.fromkeys(ORDERS, (found[3], _MONTHS[found[1]], found[2]))
    # "Jan 27" may be a day or a year.
    found = _DAY_MONTH.fullmatch(text)
    if found and found[2] in _MONTHS and (found[1] or len(found[3]) == 4):
        return dict.fromkeys(ORDERS, (found[3], _MONTHS[found[2]], found[1] or "1"))
    return {}


def _day_number(year: str, month: str | int, day: str) -> int | None:
    century = 0 if len(year) == 4 else 2000 if int(year) < 69 else 1900  # as strptime has it
    try:
        return date(century + int(year), int(month), int(day)).toordinal() - _EPOCH
    except ValueError:
        return None


def read_formatted(text: str, date_format: str) -> tuple[str, dict[str, float]] | None:
    """As `read_time`, in the user's own `strptime` format."""
    try:
        time = datetime.strptime(text, date_format)
    except ValueError:
        return None
    seconds = calendar.timegm(time.utctimetuple()) + time.microsecond / 1e6
    return ZONED if time.tzinfo else UNZONED, dict.fromkeys(ORDERS, seconds)


def order_of(date_format: str) -> str:
    """The order that a format shows, which also settles dates that it does not match in full."""
    fields = re.findall(r"%-?([dmyY])", date_format)
    return dict(zip("dmy", ORDERS, strict=True)).get(fields[0], "") if fields else ""
