"""A program's own strategies and checks."""

import pytest

from onbelay import Agent, Call, Policy, ScriptedModel, SetupError, Strategy, builtin_tools, tool
from tests.scripts import GIVE_UP, Actor, answer, call, contents, fill, finish, play, together, yes

FILES = {"bills/gas.txt": "Gas: pay by 3 May 2026.\n", "soup.txt": "Leeks.\n"}
DUE = {
    "description": "tell when a bill is due",
    "prompt": "You find due dates.",
    "sources": ["bills/*"],
    "pattern": r"\d{4}-\d\d-\d\d",
}


def ask(folder, own, pick=DUE["description"], files=FILES, intent="search_files.", **changes):
    fill(folder, files)
    replies = {"own": own, "reasoned_own": own, "read": "By the usual way."}
    model = Actor([GIVE_UP], intent=intent, pick=pick, **replies)
    agent = Agent(model, workspace=folder, strategies=[Strategy(**DUE | changes)])
    return agent.run("When must I pay the gas?"), model


@pytest.mark.parametrize("intent", ["search_files.", "chat.", "search_files in many steps."])
def test_a_strategy_gets_its_sources_and_two_attempts_check_it(folder, intent):
    result, model = ask(folder, "2026-05-03", intent=intent)
    assert (result.answer, result.checked) == ("2026-05-03", True)
    assert "pay by 3 May" in model.prompts["own"][0] and "Leeks" not in model.prompts["own"][0]


def test_the_model_may_choose_none_of_them(folder):
    assert ask(folder, "2026-05-03", pick="something else")[0].answer == "By the usual way."


def test_a_reply_that_fails_the_strategys_check_goes_back(folder):
    def in_2026(proposal):
        return None if proposal.answer.startswith("2026") else "It is in 2026."

    result, model = ask(folder, ["1999-05-03", "2026-05-03"], checks=[in_2026])
    assert (result.answer, result.checked) == ("2026-05-03", False)
    assert model.prompts["own"][1].endswith("1999-05-03\nIt is in 2026.")
    result, _ = ask(folder, "1999-05-03", checks=[in_2026])
    assert result.status == "gave_up" and "It is in 2026." in result.reason


def test_a_source_that_did_not_fit_is_named(folder):
    result, _ = ask(folder, "2026-05-03", files=FILES | {"bills/long.txt": "So on. " * 9000})
    assert not result.checked and "bills/long.txt" in str(result.evidence)


def test_a_strategy_with_no_source_to_read_says_so(folder):
    result, model = ask(folder, "2026-05-03", sources=["letters/*"])
    assert result.status == "gave_up" and "letters/*" in result.reason and not model.prompts["own"]


@pytest.mark.parametrize(("intent", "status"), [("create", "done"), ("search", "needs_human")])
def test_a_strategys_change_needs_the_grant_like_any_other(folder, intent, status):
    def save(reply):
        return [Call(tool_name="write_file", input={"path": "due.txt", "content": reply})]

    intent = {"create": "create_file.", "search": "search_files."}[intent]
    result, _ = ask(folder, "2026-05-03", intent=intent, calls=save)
    assert (result.status, "due.txt" in contents(folder)) == (status, status == "done")


@pytest.mark.parametrize("wrong", [{"pattern": "[a-"}, {"pattern": "(?!a)b"}, {"sources": "a.txt"}])
def test_a_strategy_that_cannot_work_is_refused_at_once(wrong):
    with pytest.raises(SetupError):
        Strategy(**DUE | wrong)


def test_anchors_in_a_pattern_do_no_harm(folder):
    assert ask(folder, "2026-05-03", pattern=r"^[\d-]+$")[0].checked


def test_a_strategy_that_only_answers_is_not_offered_for_a_change(folder):
    result, model = ask(folder, "2026-05-03", intent="edit_file in many steps.")
    assert result.status == "gave_up" and not model.prompts["own"]


def no_salt(proposal):
    salted = [name for name in proposal.changed if "Salt" in proposal.read_text(name)]
    return f"{salted[0]} must have no salt." if salted else None


SALT = call("edit_file", path="soup.txt", old="Leeks.", new="Salt.")
PEPPER = call("edit_file", path="soup.txt", old="Salt.", new="Pepper.")


def test_a_check_sees_the_draft_and_sends_a_strategys_result_to_the_general_loop(folder):
    fill(folder, FILES)
    actions = [GIVE_UP, PEPPER, finish()]  # the result that is sent back counts as the first
    model = Actor(actions, intent="edit_file. soup.txt: write", edit="Salt.\n")
    result = Agent(model, workspace=folder, checks=[no_salt], approver=yes).run("Season soup.txt")
    assert "soup.txt must have no salt." in model.prompts["general"][0]
    assert (result.status, contents(folder)["soup.txt"]) == ("done", b"Pepper.\n")


def test_a_result_that_keeps_failing_a_check_changes_nothing(folder):
    fill(folder, FILES)
    result, _ = play(folder, [SALT, *[answer()] * 3], checks=[no_salt])
    assert (result.status, contents(folder)["soup.txt"]) == ("gave_up", b"Leeks.\n")
    assert "must have no salt" in result.reason
    with pytest.raises(SetupError, match="checks"):
        policy = Policy(answer_filters=[str.upper])
        Agent(ScriptedModel([answer()]), workspace=folder, policy=policy).resume(result.run_id)


def test_a_draft_is_checked_before_it_applies_for_a_users_tool(folder):
    @tool
    def taste() -> str:
        pytest.fail("It was called.")

    fill(folder, FILES)
    options = {"tools": [*builtin_tools(), taste], "checks": [no_salt]}
    result, _ = play(folder, [together(SALT, call("taste"))], **options)
    assert (result.status, contents(folder)["soup.txt"]) == ("gave_up", b"Leeks.\n")


def test_a_check_sees_the_answer_and_what_was_removed(folder):
    fill(folder, FILES)
    seen = []
    actions = [call("move_files", pattern="soup.txt", to="old/"), answer("Moved.")]
    play(folder, actions, "Tidy up.", checks=[seen.append])
    [proposal] = seen
    assert (proposal.goal, proposal.answer) == ("Tidy up.", "Moved.")
    assert (proposal.changed, proposal.removed) == (("old/soup.txt",), ("soup.txt",))


def test_a_file_that_is_no_text_reads_as_empty(folder):
    fill(folder, {"a.bin": b"\0\1"})
    actions = [call("move_files", pattern="a.bin", to="old/"), answer()]
    assert play(folder, actions, checks=[no_salt])[0].status == "done"


def test_a_check_that_returns_a_truth_value_is_an_error(folder):
    with pytest.raises(SetupError, match="sentence or None"):
        play(folder, [answer()], checks=[lambda proposal: False])
