"""What a window gives: more to a capable model, and the same short prompts up to 8,192 tokens."""

import pytest

from onbelay import Agent, Limits, tool
from onbelay.runtime.profile import Profile
from tests.scripts import UNCHECKED, Actor, Recorder, answer, call, fill, play

LINES = "".join(f"Plot {n} is let to tenant {n * 7}.\n" for n in range(300))
FILES = {
    "plots.txt": LINES,
    "rules.txt": "Hoses are banned in August.\n" + "Keep the paths clear of weeds.\n" * 150,
    "fees.csv": "plot,fee\n" + "".join(f"plot {n},{n * 11}\n" for n in range(200)),
}
RELET = LINES.replace("tenant 35.", "tenant 9.")
EDIT = ("Plot 5 is now let to tenant 9", {"intent": "edit_file.", "edit": RELET})
READ = ("When are hoses banned?", {"intent": "search_files.", "read": "In August."})
QUERY = (
    "List the fees in fees.csv",
    {"intent": "search_files.", "approach": "calculate", "sql": "SELECT * FROM fees", "read": "."},
)


class Listener(Actor):
    def __init__(self, **options):
        super().__init__([answer()] * 3, **options)
        self.side_calls = []

    def complete(self, request):
        if request.decision is None:
            self.side_calls.append((request.messages, request.max_tokens))
        return super().complete(request)


def run_in(window, folder, goal, replies):
    fill(folder, FILES)
    model = Listener(context=window, **replies)
    run = Agent(model, workspace=folder, permissions=UNCHECKED).stream(goal, dry_run=True)
    results = [event.outcome.result for event in run if event.type == "call_finished"]
    return model, results


@pytest.mark.parametrize(("job", "kind"), [(EDIT, "edit"), (READ, "read"), (QUERY, "sql")])
def test_a_strategy_asks_the_same_at_8192_as_at_4096(job, kind, folder):
    (small, _), (usual, _) = (run_in(window, folder, *job) for window in (4096, 8192))
    assert small.prompts[kind] and small.side_calls == usual.side_calls


@pytest.mark.slow
def test_a_strategys_results_are_cut_alike_at_8192_and_4096(folder):
    small, usual, large = (run_in(n, folder, *QUERY)[1][0].content for n in (4096, 8192, 32_768))
    assert small == usual and "[Cut" in usual and "[Cut" not in large


@pytest.mark.parametrize(
    ("job", "kind", "name"), [(EDIT, "planned_edit", "plots.txt"), (READ, "read", "rules.txt")]
)
def test_a_large_window_shows_a_file_whole(job, kind, name, folder):
    for window in (8192, 32_768):
        prompt = run_in(window, folder, *job)[0].prompts[kind][0]
        assert (FILES[name].strip() in prompt) == (window == 32_768)


def test_the_general_loop_sees_and_writes_more_in_a_larger_window(folder):
    @tool(risk="read")
    def plots() -> str:
        """List the plots."""
        return LINES * 4

    def sizes(window, **limits):
        model = Recorder([call("plots"), answer()], context=window)
        Agent(model, workspace=folder, tools=[plots], limits=Limits(**limits)).run("List them.")
        last = next(request for request in model.requests if request.decision == 1)
        return model.count(last.messages[-1].content), last.max_tokens

    for window, result, reply in [(4096, 585, 1024), (8192, 1170, 1638), (32_768, 4681, 6553)]:
        assert sizes(window) == (pytest.approx(result, rel=0.3), reply)
    assert sizes(32_768, max_result_tokens=500, max_reply_tokens=99) == (
        pytest.approx(500, rel=0.3),
        99,
    )


def test_a_page_is_the_same_for_a_strategy_and_for_the_loop_after_it(folder):
    by_strategy = run_in(8192, folder, *EDIT)[1][0].content
    assert (
        by_strategy == play(folder, [call("read_file", path="plots.txt"), answer()])[1][0].content
    )


def test_a_low_limit_keeps_what_is_read_or_written_whole_within_it():
    profile = Profile(32_768, Limits(max_reply_tokens=1024, max_result_tokens=600))
    assert (profile.rewritten_whole, profile.read_whole) == (1000, 1500)
