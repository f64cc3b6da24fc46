"""The model sets a sum up, and code computes it."""

from fractions import Fraction

import pytest

from onbelay.runtime.checks.sums import first_slip, value_of
from tests.runtime.strategies.answers.test_look_ups import ask
from tests.runtime.strategies.answers.test_quotes import caveats

GOAL = "What are 17 crates of 23, less 40?"
RIGHT = "Steps:\nThat is 17 * 23 - 40 = 351 in all.\nAnswer: 351"
PROGRAM = "```python\nfull = 17 * 23\nanswer = full - 40\n```"


def worked(folder, goal=GOAL, **replies):
    return ask(
        folder, goal, **{"intent": "chat.", "reply_kind": "number", "is_sum": "Steps:"} | replies
    )


def test_words_and_a_program_that_agree_are_checked(folder):
    result, _ = worked(folder, steps=RIGHT, program=PROGRAM)
    assert (result.answer, result.checked) == (RIGHT.removeprefix("Steps:\n"), True)
    assert result.evidence[0].text == "full = 17 * 23 = 391\nanswer = full - 40 = 351"


def test_a_request_for_a_text_is_never_worked_as_a_sum(folder):
    result, model = worked(folder, "Write to Ines", reply_kind="text", reply="Dear Ines,")
    assert result.answer == "Dear Ines," and not model.prompts["is_sum"]


def test_a_working_with_a_slip_goes_back(folder):
    result, model = worked(folder, steps=[RIGHT.replace("351", "341"), RIGHT])
    assert result.answer.endswith("351") and not result.checked
    assert "17 * 23 - 40 = 351" in model.prompts["steps"][1].rpartition("\n")[2]


def test_a_sum_that_leaves_a_figure_out_is_not_checked(folder):
    result, _ = worked(folder, f"{GOAL} And 12 more.", steps=RIGHT, program=PROGRAM)
    assert not result.checked and "does not use 12" in caveats(result)


def test_a_sum_over_a_documents_figures_is_computed(folder):
    program = "```python\nanswer = 950 * 12 + 35\n```"
    goal = "What is the lease's rent for 12 months and 35 in fees?"
    result, _ = worked(folder, goal, intent="search_files.", read="11000.", program=program)
    assert result.answer.endswith("= 11435") and result.evidence[0].source == "lease.txt, line 1"


@pytest.mark.parametrize(
    ("text", "right"),
    [
        ("So 3 * $1,200 = $3,500 a year", "3 * $1,200 = 3600"),
        ("(4 + 2) / 4 = 2.5", "(4 + 2) / 4 = 1.5"),
        ("10 / 3 = 3.33 each, and 0.1 + 0.2 = 0.3", None),
        ("x + 2 * 3 = 10, so 2x - 4 = 8", None),
        ("3 − 1 + 4 = 6, 50% of 10 + 2 = 7, and 9:30 + 45 = 10", None),
        ("2 * 3 = 2 + 4 = 6, and 1 / 4 = 25%", None),
    ],
)
def test_slips(text, right):
    assert first_slip(text) == right


def test_arithmetic_is_exact_and_nothing_else_is_run():
    assert value_of("ceil(0.1 + 0.2) + a * 2 ** 3", {"a": Fraction(1, 2)}) == 5
    for text in ("open('x')", "a.b", "1 / 0", "9 ** 9 ** 9", "(10 ** 400) ** 400", "[1][0]", "1 +"):
        with pytest.raises(ValueError):
            value_of(text)
