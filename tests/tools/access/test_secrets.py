"""A secret is found in its whole source, and hidden by every way to it."""

import sqlite3
from contextlib import closing

import openpyxl
import pytest

from onbelay import Agent, Aids, Journal, Sandbox
from onbelay.tools.access.secrets import redact, redact_value
from onbelay.tools.sandbox import exposure
from tests.scripts import Recorder, answer, call, contents, fill, play, use, yes

SECRET = "sunflower"
KEY_LINE = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC{:032}"
KEY = "\n".join(
    ["-----BEGIN PRIVATE KEY-----", *map(KEY_LINE.format, range(90)), "-----END PRIVATE KEY-----"]
)
WAYS = [
    call("read_file", path="users.csv", page=3),
    call("search_files", query="user299"),
    call("search_files", query="sunflo"),
    call("query_database", sql="SELECT password AS p FROM users"),
    call("query_database", sql="SELECT upper(password) FROM users"),
    call("query_database", sql="SELECT * FROM users WHERE name = 'nobody'"),
    call("query_database", sql="SELECT CAST(u AS TEXT) FROM users u"),
    call("edit_file", path="users.csv", old="user299 sunflowr", new="x"),
    call("edit_file", path="users.csv", old="user299", new="user300"),
    call("run_command", command="tail -n 2 users.csv"),
    call("run_python", code="print(open('users.csv').read().split()[-1])"),
    call("draw_chart", sql="SELECT password, count(*) FROM users GROUP BY 1", path="c.svg"),
]


def journalled(run_id):
    with Journal() as journal:
        return "".join(event.model_dump_json() for event in journal.events(run_id))


@pytest.mark.slow
@pytest.mark.parametrize("separator", ",;\t")
def test_a_password_column_is_hidden_by_every_way(folder, separator):
    rows = [["name", "password", "team"], *([f"user{n}", SECRET, "red"] for n in range(300))]
    fill(folder, {"users.csv": "\n".join(map(separator.join, rows))})
    model = Recorder([*WAYS, answer()], context=4096)
    result = Agent(model, workspace=folder, approver=yes).run("Who is in users.csv?")
    assert result.steps == len(WAYS) + 1
    shown = journalled(result.run_id) + "".join(map(model.prompt, range(len(model.requests))))
    assert "user299" in shown and SECRET not in shown.lower()
    assert SECRET.encode() not in contents(folder).get("c.svg", b"")
    assert contents(folder)["users.csv"].count(SECRET.encode()) == 300


def test_workbooks_databases_and_json_hide_theirs_too(folder):
    book = openpyxl.Workbook()
    for row in [["name", "Password"], ["ann", SECRET]]:
        book.active.append(row)
    book.save(folder / "a.xlsx")
    with closing(sqlite3.connect(folder / "b.db")) as database, database:
        database.execute(f"CREATE TABLE logins AS SELECT 'ann' AS name, '{SECRET}' AS api_key")
    fill(folder, {"c.json": f'[{{"name": "ann", "login": {{"password": "{SECRET}"}}}}]'})
    for sql in ("FROM a", "FROM logins", "SELECT name, login.password || '' FROM c"):
        shown = use(folder, "query_database", sql=sql).content
        assert "ann" in shown and SECRET not in shown
    model = Recorder([answer()])
    Agent(model, workspace=folder, aids=Aids(first_look=False, checks=False)).run(
        "Whose logins are there?"
    )
    assert "logins" in model.prompt() and SECRET not in model.prompt()


def test_a_key_is_hidden_across_pages_and_in_the_diff_of_an_approval(folder):
    fill(folder, {"notes.txt": f"{'Some words. ' * 120}\n{KEY}\nThe end\n"})
    pages = [call("read_file", path="notes.txt", page=page) for page in (1, 2)]
    edit = call("edit_file", path="notes.txt", old="The end", new="Fin")
    result, _ = play(folder, [*pages, edit, answer()], job="look_up", context=2048)
    assert result.status == "needs_human"
    assert "+Fin" in journalled(result.run_id) and "MIIE" not in journalled(result.run_id)


@pytest.mark.parametrize(
    "write",
    [
        call("write_file", path="new.ini", content="host = b\npassword = [REDACTED]\n"),
        call("edit_file", path="old.ini", old="", new="backup = [REDACTED]"),
        call("run_python", code="open('new.ini', 'w').write('password = [REDACTED]')"),
    ],
)
def test_a_placeholder_is_never_written(folder, write):
    fill(folder, before := {"old.ini": f"host = a\npassword = {SECRET}\n".encode()})
    _, results = play(folder, [call("read_file", path="old.ini"), write, answer()], approver=yes)
    assert "password = [REDACTED]" in results[0].content
    assert (results[1].error_code, contents(folder)) == ("would_lose_content", before)


@pytest.mark.slow
def test_a_plain_word_is_a_secret_only_in_what_comes_from_its_file(folder):
    key = "k9" + "x7Q" * 30
    fill(folder, {"compose.yml": "DB_PASSWORD: correct horse\npassword: postgres"})
    fill(folder, {"notes.txt": "we use postgres", "keys.csv": f"name,api_key\nann,{key}"})
    commands = ["cat notes.txt", "cut -d: -f2 compose.yml", "cut -d: -f2 *.yml", "cat notes.txt"]
    actions = [call("run_command", command=command) for command in commands]
    table = call("run_python", code="import pandas; print(pandas.read_csv('keys.csv'))")
    shown = [result.content for result in play(folder, [*actions, table, answer()])[1]]
    assert shown[0] == shown[3] == "we use postgres"
    assert shown[1].split() == shown[2].split() == ["[REDACTED]"] * 2
    assert "ann" in shown[4] and "x7Q" not in shown[4]


def test_a_tools_rows_hide_their_secret_column():
    rows = [["user", "password"], ["ann", SECRET]]
    assert redact_value(rows) == [rows[0], ["ann", "[REDACTED]"]]


def test_saved_rows_keep_their_real_secrets_or_are_refused(folder):
    fill(folder, {"t.csv": (text := f"name,password\nann,{SECRET}\n")})
    assert use(folder, "save_query", sql="FROM t", path="u.csv").status == "ok"
    assert contents(folder)["u.csv"] == text.encode()
    renamed = use(folder, "save_query", sql="SELECT password AS p FROM t", path="v.csv")
    assert renamed.status == "error" and "v.csv" not in contents(folder)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", "token = tokens[0]\npassword = getpass()\nsecret = other_secret"),
        ("a.txt", "token = tokens"),
        ("a.py", 'print("API key:", key, "ok")'),
        ("a.sh", 'PASSWORD="$2"\npassword=$pw\necho "pwd: $dir"'),
        ("a.txt", "Bring your badge, password, and laptop\nWe start at nine, in room 4, as usual."),
        ("a.txt", "Passwords\nUse a manager.\nNever reuse them."),
        ("a.txt", "To reset your password: Open Settings and choose Security."),
        ("a.yml", "permissions:\n  id-token: write"),
        ("a.json", '{"password": "Password", "new_password": "Enter a new password"}'),
        ("a.md", "| field | type |\n|---|---|\n| password | varchar(64) |"),
        ("a.csv", "word,count\nsecret,12\npassword,none"),
        ("a.csv", "id,topic,state\n1,login,open\n2,password,open\n3,billing,shut"),
        ("a.csv", "part,n\nsk-hynix-ddr5-32gb-5600-kit,2"),
        ("a.md", "Forgot your password: ask the desk.\nThe secret: patience, and more patience."),
        ("a.csv", "model,max_tokens,token\nsmall,2048,the"),
    ],
)
def test_what_is_no_secret_is_left_alone(name, text):
    assert redact(text, name) == text


@pytest.mark.parametrize(
    "text",
    [
        "DB_PASSWORD=hunter2",
        "name,password,2fa,Q1 (%) [est]\nann,hunter2,no,1",
        "Exported by Bob,2026-01-01\nuser,password\nann,hunter2",
        "password = *Xk9hunter2",
        "Password = ab;hunter2",
        "postgres://u:p@hunter2@host/db",
        'os.environ["API_KEY"] = "hunter2"',
        "define('DB_PASSWORD', 'hunter2');",
        'PASSWORD_PROD = "hunter2"',
        "- name: DB_PASSWORD\n  value: hunter2",
        '{"api_key": "hunter2"}',
        "postgres://app:hunter2@db/x",
        "<password>hunter2</password>",
        "| user | password |\n|---|---|\n| ann | hunter2 |",
        "setting;value\nhost;db\npassword;hunter2",
    ],
)
def test_a_secret_is_found_by_its_label(text):
    assert "hunter2" not in redact(text, "a.txt")


@pytest.mark.parametrize(
    "change",
    [
        *("text.upper()", "json.dumps(text)", "text.encode()", "urllib.parse.quote(text)"),
        *("base64.b64encode(text.encode()).decode()", "text.encode().hex()"),
        "base64.encodebytes(open('a.ini', 'rb').read() * 9).decode()",
    ],
)
def test_a_secret_that_code_has_encoded_is_hidden(folder, change):
    fill(folder, {"a.ini": "password = Blüte/9&x\n"})
    code = "import base64, json, urllib.parse\ntext = open('a.ini').read().split()[-1]\n"
    code += f"print({change})"
    assert use(folder, "run_python", code=code).content.strip("b'\"\n") == "[REDACTED]"


@pytest.mark.parametrize("limit", ["_ALL_UNNAMED", "_LARGEST_UNNAMED", "_FEW_FILES"])
def test_a_password_column_is_hidden_from_code_in_a_large_folder(folder, monkeypatch, limit):
    monkeypatch.setattr(exposure, limit, 1)
    fill(folder, {"a.txt": "a", "b.txt": "b", "z/users.csv": f"name,password\nann,{SECRET}7\n"})
    actions = [call("run_command", command="cut -d, -f2 */*.csv | tail -n 1"), answer()]
    shown = play(folder, actions, sandbox=Sandbox(copy_files=1))[1][0].content
    assert shown.startswith("[REDACTED]")


@pytest.mark.parametrize(
    "header", ['name,"Admin\npassword"', '"Full\nname",password', "name,Admin↵password"]
)
def test_a_wrapped_heading_still_marks_its_column(header):
    text = f"{header}\nann,hunter22\n"
    assert redact(text, "a.csv") == text.replace("hunter22", "[REDACTED]")
