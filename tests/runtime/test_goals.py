from datetime import date

import pytest

from onbelay.runtime.goals import parts, periods
from tests.scripts import answer, play


@pytest.mark.parametrize(
    ("goal", "first", "last"),
    [
        ("Sum last month's bills", "2027-12-01", "2027-12-31"),
        ("上个月的账单", "2027-12-01", "2027-12-31"),
        ("Bills this month?", "2028-01-01", "2028-01-31"),
        ("Bills last quarter?", "2027-10-01", "2027-12-31"),
        ("Bills last week?", "2028-01-24", "2028-01-30"),
    ],
)
def test_periods(goal, first, last):
    assert [(str(a), str(b)) for _, a, b in periods(goal, date(2028, 1, 31))] == [(first, last)]


def test_the_last_month_of_a_year_is_not_relative():
    assert not list(periods("Sum the last month of 2020", date(2028, 1, 31)))


def test_each_part_of_a_goal_is_answered(folder):
    goal = "Open the log, count the errors and explain the first one."
    assert parts(goal) == ["count the errors", "explain the first one"]
    assert parts("Count the cats and dogs.") == []
    result, _ = play(folder, [answer(dict(zip(parts(goal), ["4", "A typo."], strict=True)))], goal)
    assert result.answer == "Count the errors: 4\nExplain the first one: A typo."
