import pytest

from onbelay import Permissions, Policy, SetupError, ToolError, tool
from tests.scripts import answer, call, contents, fill, play, yes

WRITE = call("write_file", path="b.txt", content="new\n")
EDIT = call("edit_file", path="a.txt", old="old", new="new")
MOVE = call("move_files", pattern="*.txt", to="done/")


@pytest.mark.parametrize(("count", "status"), [(20, "done"), (21, "needs_human")])
def test_more_than_twenty_files_ask(folder, count, status):
    fill(folder, {f"{number}.txt": "x" for number in range(count)})
    assert play(folder, [MOVE, answer()], "Move the text files into done.")[0].status == status


def test_the_approver_sees_a_diff_and_can_decline(folder):
    fill(folder, {"a.txt": "old\n"})
    asked = []
    result = play(folder, [EDIT, answer()], job="look_up", approver=asked.append)[0]
    assert "-old\n+new" in asked[0].preview and result.status == "gave_up"
    assert contents(folder) == {"a.txt": b"old\n"}


def test_an_async_approver_is_awaited_and_a_string_is_no_yes(folder):
    async def no(approval):
        return False

    assert play(folder, [WRITE, answer()], job="edit", approver=no)[0].status == "gave_up"
    with pytest.raises(SetupError, match="True or False"):
        play(folder, [WRITE, answer()], job="edit", approver=lambda approval: "n")
    assert not contents(folder)


@pytest.mark.parametrize(
    ("text", "command", "reason"),
    [
        ("b\na\n", "sort a.txt > a.txt", "empties a.txt"),
        ("line\n" * 3000, "echo x > a.txt", "drops most of a.txt"),
        ("password = hunter2222\n", "echo 'password = x' > a.txt", "a secret in a.txt"),
        ("b\na\n", "sort -o a.txt a.txt", None),
    ],
)
def test_an_edit_that_looks_like_an_accident_asks(folder, text, command, reason):
    fill(folder, {"a.txt": text})
    result, _ = play(folder, [call("run_command", command=command), answer()], "Sort a.txt.")
    assert reason in result.reason if reason else result.status == "done"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("DB_PASS=hunter2222", "DB_PASS=[REDACTED]"),
        (
            'user,password,n\n"a,b",hunter2,1\n,x,',
            'user,password,n\n"a,b",[REDACTED],1\n,[REDACTED],',
        ),
        ("The secret: happiness is near", "The secret: happiness is near"),
    ],
)
def test_secrets_are_redacted_and_prose_is_not(text, shown):
    assert Policy().filter_result(text) == shown


def test_the_allow_list_of_paths_starts_at_the_root():
    listed = Permissions(paths=["./docs", "*.csv"]).lists
    assert [*map(listed, ["docs/a.txt", "old/b.csv", "private/docs/a.txt"])] == [True, True, False]


def test_a_high_risk_tool_waits_for_its_yes(folder):
    sent = []

    @tool(risk="high")
    def send(text: str) -> None:
        sent.append(text)

    actions = [call("send", text="hi"), answer()]
    assert play(folder, actions, tools=[send])[0].status == "needs_human" and not sent
    assert play(folder, actions, tools=[send], approver=yes)[0].status == "done" and sent == ["hi"]


def test_read_only_holds_for_code_and_against_a_yes(folder):
    actions = [WRITE, call("run_python", code="open('c', 'w').close()"), answer()]
    results = play(folder, actions, approver=yes, permissions=Permissions(read_only=True))[1]
    assert [result.error_code for result in results] == ["read_only"] * 2 and not contents(folder)


def test_rules_filters_and_redaction(folder):
    def rule(given):
        if given.input.get("path") == "b.txt":
            raise ToolError("forbidden", "Not that one.")

    fill(folder, {"a.txt": "Ada: api_key = 'abcdef123456'"})
    policy = Policy([rule], [lambda text: text.replace("Ada", "X")], [str.upper])
    actions = [call("read_file", path="a.txt"), WRITE, answer("ok")]
    result, (read, write) = play(folder, actions, policy=policy, approver=yes)
    assert read.content == "X: api_key = '[REDACTED]'"
    assert (write.error_code, result.answer) == ("forbidden", "OK")
