"""Documents and large texts, as the tools meet them in a real folder."""

import pytest

from onbelay import Agent, ScriptedModel
from onbelay.tools import workspace
from onbelay.tools.documents import cache as converter
from onbelay.tools.files import long_text
from tests.scripts import Recorder, answer, call, fill, pdf, play, use
from tests.tools.documents.making import picture, sample


def search(folder, query, path="."):
    return use(folder, "search_files", query=query, path=path).content


@pytest.mark.parametrize("suffix", ["docx", "odt", "pdf"])
def test_a_table_in_a_document_is_queried(folder, suffix):
    fill(
        folder,
        {f"lease.{suffix}": sample(f"lease.{suffix}"), "notes.md": "| a | b |\n|--|--|\n| x | 4 |"},
    )
    sql = "SELECT floor, sum(cost) + any_value(b) AS n FROM lease_table1, notes GROUP BY 1"
    assert use(folder, "query_database", sql=sql).content == "Floor,n\nGround,69"
    assert "lease_table2" in use(folder, "query_database", sql="FROM lease").message


def test_a_long_table_in_a_document_is_in_the_overview(folder):
    rows = "".join(f"<tr><td>p{n}<td>{n}" for n in range(12))
    fill(
        folder,
        {
            "parts.html": f"<table><tr><th>part<th>stock{rows}</table>",
            "lease.docx": sample("lease.docx"),
        },
    )
    model = Recorder([answer()])
    Agent(model, workspace=folder).run("How many?")
    assert "parts(part, stock)" in model.prompt() and "Floor" not in model.prompt()


def test_a_document_is_converted_once_with_progress_and_its_copy_goes_with_it(
    folder, home, monkeypatch
):
    fill(folder, {"a.pdf": pdf("The rent is 950.", "No goats.")})
    seen, read = [], converter.read_document
    monkeypatch.setattr(converter, "_QUIET_SECONDS", 0)
    agent = Agent(ScriptedModel([]), workspace=folder)
    agent.call("read_file", {"path": "a.pdf"}, on_progress=seen.append).result()
    assert [(one.phase, one.text, one.total) for one in seen] == [("converting", "a.pdf", 2)] * 2
    monkeypatch.setattr(converter, "read_document", None)
    assert "No goats" in search(folder, "goats")
    monkeypatch.setattr(converter, "read_document", read)
    next(home.glob("documents/*/content")).write_text("{")
    assert "No goats" in search(folder, "goats")
    (folder / "a.pdf").unlink()
    play(folder, [answer()])
    assert not list(home.glob("documents/*"))


@pytest.mark.slow
def test_a_result_says_what_came_from_ocr_and_what_was_skipped(folder):
    fill(folder, {"gate.jpg": picture("The gate code is 4417", kind="jpg"), "bad.docx": "no"})
    result, (found,) = play(folder, [call("search_files", query="gate code"), answer()])
    caveats = " ".join(one.source for one in result.evidence if one.kind == "caveat")
    assert (
        "4417" in found.content and "came from OCR" in caveats and "bad.docx is damaged" in caveats
    )
    fill(folder, {f"{n}.png": "" for n in range(10)})
    assert "11 pictures" in search(folder, "gate code")


def test_what_gitignore_lists_is_left_out_unless_it_is_named(folder):
    copies = (
        "src/a.js",
        "dist/a.js",
        ".next/a.js",
        "src/gen/a.js",
        "src/keep.min.js",
        "src/b.min.js",
    )
    fill(folder, dict.fromkeys(copies, "launch()"))
    fill(
        folder,
        {".gitignore": "dist/\r\n/.next\r\n*.min.js\r\n", "src/.gitignore": "gen\n!keep.min.js"},
    )
    found = search(folder, "launch")
    assert (
        "src/a.js 1, src/keep.min.js 1." in found and "3 hidden, 3 that .gitignore lists" in found
    )
    assert "dist/a.js:1" in search(folder, "launch", "dist")
    assert use(folder, "read_file", path="dist/a.js").content == "launch()"
    model = Recorder([answer()])
    Agent(model, workspace=folder).run("What does .next/a.js do?")
    assert "dist" not in model.prompt() and ".next/: a.js" in model.prompt()
    use(folder, "delete_files", pattern="src/*.min.js")
    assert not list(folder.glob("src/*.min.js"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "query", ["zeppelin", "error", "Café", "which zeppelins have landed", "hunter22"]
)
def test_a_large_text_gives_what_a_small_one_would(folder, monkeypatch, query, encoding):
    lines = [f"{n} {'ERROR error' if n % 7 == 0 else 'fine'} at the café" for n in range(300)]
    lines[150] = "password = hunter22"
    fill(folder, {"a.log": "\r\n".join([*lines, "a Zeppelin landed"]).encode(encoding)})
    whole = search(folder, query)
    monkeypatch.setattr(long_text, "LARGE", 100)
    monkeypatch.setattr(long_text, "_PIECE", 1000)
    in_pieces = search(folder, query)
    assert in_pieces.split("\n")[0] == whole.split("\n")[0]
    assert in_pieces.split("\n")[-1].endswith(whole.split("\n")[-1][-15:])
    assert query != "error" or in_pieces == whole


def test_a_password_column_stays_hidden_far_down_a_large_file(folder, monkeypatch):
    fill(folder, {"u.csv": "name,password\n" + "".join(f"u{n},plum{n}tree\n" for n in range(900))})
    monkeypatch.setattr(long_text, "LARGE", 100)
    monkeypatch.setattr(long_text, "_PIECE", 1000)
    found = search(folder, "u899")
    assert "u899,[REDACTED]" in found and "plum" not in found


def test_a_mailbox_that_is_too_large_to_decode_is_searched_as_it_is(folder, monkeypatch):
    message = "From a@b.org Mon Jan  5 10:00:00 2026\nSubject: {}\n\nHello\n\n"
    fill(folder, {"all.mbox": message.format("Tea") * 50 + message.format("Zeppelin")})
    monkeypatch.setattr(workspace, "LARGEST_READ", 1000)
    agent = Agent(ScriptedModel([]), workspace=folder)
    found = agent.call("search_files", {"query": "zeppelin"}).result().answer
    assert "occurs 1 time" in found and "too large for its encoded parts" in found
