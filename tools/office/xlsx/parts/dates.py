"""Dates and times as the numbers that a workbook stores."""

from datetime import date, datetime, time, timedelta

DAYS_TO_1904 = 1462
_DAY = timedelta(days=1)
_START = datetime(1899, 12, 30)
_MARCH_1900 = 61


def to_serial(value: date | time | timedelta, is_1904: bool) -> float:
    if isinstance(value, timedelta):
        return value / _DAY
    if isinstance(value, time):
        return (datetime.combine(_START, value) - _START) / _DAY
    moment = value if isinstance(value, datetime) else datetime.combine(value, time())
    days = (moment - _START) / _DAY
    if is_1904:
        return days - DAYS_TO_1904
    return days - 1 if days < _MARCH_1900 else days  # Excel counts a 29 February 1900
