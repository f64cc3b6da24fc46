import io

import docx
import pytest
from pypdf import PdfWriter

from onbelay import Agent, ScriptedModel
from tests.scripts import answer, call, contents, fill, pdf, play, use, yes


def saved(save):
    file = io.BytesIO()
    save(file)
    return file.getvalue()


def test_documents_are_read_and_searched(folder):
    word = docx.Document()
    word.add_paragraph("The boiler was serviced in May.")
    word.add_table(1, 2).rows[0].cells[1].text = "cell"
    page = "<style>p {}</style><p>Roof &amp; gutters</p>"
    fill(folder, {"a.docx": saved(word.save), "b.pdf": pdf("Rent is due"), "c.html": page})
    assert use(folder, "read_file", path="a.docx").content.endswith("May.\n | cell")
    assert use(folder, "read_file", path="b.pdf").content == "[PDF page 1]\nRent is due"
    assert use(folder, "read_file", path="c.html").content == "Roof & gutters"
    found = use(folder, "search_files", query="When did we last service the boiler?").content
    assert "a.docx:1: The boiler" in found


def test_headers_and_inner_tables_of_a_docx_are_read(folder):
    word = docx.Document()
    word.sections[0].header.paragraphs[0].text = "Case 4711"
    word.add_table(1, 1).cell(0, 0).add_table(1, 1).cell(0, 0).text = "inner"
    fill(folder, {"a.docx": saved(word.save)})
    assert use(folder, "read_file", path="a.docx").content == "inner\nCase 4711"


def test_a_folder_is_moved_with_its_permissions_or_not_at_all(folder):
    fill(folder, {"p/a.txt": "1", "p/.env": "2", "q/b.txt": "3"})
    (folder / "q").chmod(0o700)
    assert use(folder, "run_command", command="mv p r").error_code == "protected"
    use(folder, "move_files", pattern="q", to="s")
    assert (folder / "s").stat().st_mode & 0o777 == 0o700
    assert contents(folder).keys() == {"p/a.txt", "p/.env", "s/b.txt"}


def test_a_literal_is_counted_exactly(folder):
    fill(folder, {"a.log": "ERROR x ERROR\nok\n" * 30, "b.log": "error\n"})
    found = use(folder, "search_files", query="ERROR").content
    assert "61 times in 31 lines" in found and "60 in this exact case" in found


@pytest.mark.parametrize("query", ["jam", "What was the last jam today?"])
def test_of_many_matches_the_first_and_the_last_are_shown(folder, query):
    fill(folder, {"a.log": "".join(f"jam number {n}.\n" + "all is well\n" * 30 for n in range(20))})
    found = use(folder, "search_files", query=query).content
    first, last = found.split("The last:")
    assert "number 0." in first and "number 19." in last and "No file mentions" not in found


def test_what_cannot_be_read_is_named(folder):
    scan, locked = PdfWriter(), PdfWriter(io.BytesIO(pdf("rent")))
    scan.add_blank_page(99, 99)
    locked.encrypt("word")
    fill(
        folder,
        {"scan.pdf": saved(scan.write), "lock.pdf": saved(locked.write), ".a.txt.icloud": ""},
    )
    found = use(folder, "search_files", query="rent").content
    assert all(cause in found for cause in ("a scan", "password", "cloud placeholder"))
    assert "cloud placeholder" in use(folder, "read_file", path="a.txt").message


def test_pages_add_up_to_the_file(folder):
    text = "".join(f"line {number}\n" for number in range(1500))
    fill(folder, {"a.txt": text})
    pages = [use(folder, "read_file", path="a.txt", page=n).content for n in range(1, 5)]
    assert "".join(page.rpartition("[Page")[0] for page in pages) == text


def test_two_files_of_one_name_cannot_be_moved_into_one_folder(folder):
    fill(folder, {"a/x.txt": "1", "b/x.txt": "2"})
    assert use(folder, "move_files", pattern="**/x.txt", to="all/").error_code == "exists"
    assert contents(folder) == {"a/x.txt": b"1", "b/x.txt": b"2"}


@pytest.mark.parametrize("text", ["line\n" * 9000, "password = hunter2hunter2\n"])
def test_a_file_seen_in_part_is_not_written_whole(folder, text):
    fill(folder, {"a.txt": text})
    actions = [call("read_file", path="a.txt"), call("write_file", path="a.txt", content="x")]
    assert play(folder, [*actions, answer()], approver=yes)[1][1].error_code == "would_lose_content"
    assert contents(folder) == {"a.txt": text.encode()}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252", "utf-8"])
def test_an_edit_leaves_every_other_byte(folder, encoding):
    text = "Café crème\r\nport = 80\r\nmixed\nend"
    fill(folder, {"a.ini": text.encode(encoding)})
    use(folder, "edit_file", path="a.ini", old="crème\nport = 80", new="crème\nport = 81")
    assert contents(folder) == {"a.ini": text.replace("80", "81").encode(encoding)}


def test_the_users_edit_during_a_run_survives(folder):
    fill(folder, {"a.txt": "old"})
    actions = [call("read_file", path="a.txt"), call("write_file", path="a.txt", content="x")]
    agent = Agent(ScriptedModel([*actions, answer()]), workspace=folder, approver=yes)
    for event in agent.stream("Rewrite a.txt."):
        if event.type == "call_finished" and event.step == 1:
            fill(folder, {"a.txt": "mine"})
    assert contents(folder) == {"a.txt": b"mine"}


def test_several_files_are_not_renamed_to_one(folder):
    fill(folder, {"a.txt": "a", "b.txt": "b"})
    assert use(folder, "move_files", pattern="*.txt", to="lease.txt").error_code == "ambiguous"
    assert sorted(path.name for path in folder.iterdir()) == ["a.txt", "b.txt"]


def test_a_pattern_passes_through_a_folder_whose_name_has_brackets(folder):
    fill(folder, {"app/[id]/a.txt": "a", "app/i/b.txt": "b"})
    use(folder, "delete_files", pattern="app/[id]/*.txt")
    assert set(contents(folder)) == {"app/i/b.txt"}


@pytest.mark.parametrize(("stored", "typed"), [("e\u0301", "\u00e9"), ("\u00e9", "e\u0301")])
def test_names_that_look_the_same_are_one_file(folder, stored, typed):
    fill(folder, {f"{stored}/caf{stored}.txt": "a\n"})
    use(folder, "write_file", path=f"{typed}/caf{typed}.txt", content="a\nb\n")
    use(folder, "write_file", path=f"{typed}/new.txt", content="c")
    assert contents(folder) == {f"{stored}/caf{stored}.txt": b"a\nb\n", f"{stored}/new.txt": b"c"}
