"""The page's HTTP API, without a browser."""

import httpx2
import pytest

from onbelay import Agent, Journal, ScriptedModel
from onbelay.runtime.ui import files
from tests.runtime.test_review import RENT
from tests.runtime.ui.pages import Site, workbook
from tests.scripts import answer, call, contents, fill
from tests.servers import until

SECRET = "Xk29fjq8Lm3zPq"


def test_only_the_pages_own_files_come_without_the_token(folder, site):
    fill(folder, RENT)
    routes = site.web.get("/openapi.json").json()["paths"]
    with httpx2.Client(base_url=site.origin, trust_env=False) as stranger:
        for path, methods in routes.items():
            for method in methods:
                assert stranger.request(method, path).status_code == 401, path
        page = stranger.get("/")
        assert "script-src 'self';" in page.headers["Content-Security-Policy"]
        assert stranger.get("/page/..%2Fapp.py").status_code == 404
        assert stranger.get("/page/a/b").status_code == 404
        ticket = {"Authorization": f"Bearer {site.rules.new_ticket()}"}
        assert stranger.get("/files", headers=ticket).status_code == 401
        assert [stranger.post("/sign-in", headers=ticket).status_code for _ in "12"] == [200, 401]
    foreign = [
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "a.test"},
    ]
    assert [site.web.get("/files", headers=one).status_code for one in foreign] == [403] * 3


def test_a_preview_is_as_protected_and_redacted_as_a_tools_result(folder, tmp_path, site):
    rows = [["user", "password"], ["ann", SECRET]]
    fill(tmp_path, {"outside.txt": SECRET})
    fill(
        folder,
        {".env": f"KEY={SECRET}", "a.xlsx": workbook(Logins=rows), "a.bin": bytes(range(256)) * 9},
    )
    fill(folder, {"a.csv": f"user;password\nann;{SECRET}\n", "a.md": f"password: {SECRET}"})
    (folder / "link.txt").symlink_to(tmp_path / "outside.txt")

    def look(path):
        return site.web.get("/files/preview", params={"path": path})

    for path in (".env", "../outside.txt", "link.txt", "a.bin", "gone.txt", ".", "a\0"):
        assert look(path).status_code == 400 and SECRET not in look(path).text
    for path in ("a.csv", "a.xlsx"):
        assert look(path).json()["sheets"][0]["rows"] == [rows[0], ["ann", "[REDACTED]"]]
    assert look("a.md").json()["nodes"] == [{"tag": "p", "children": ["password: [REDACTED]"]}]
    listed = site.web.get("/files").json()["files"]
    assert [file["path"] for file in listed] == ["a.bin", "a.csv", "a.md", "a.xlsx"]


def test_a_long_file_says_that_only_its_start_is_shown(folder, site):
    fill(folder, {"a.csv": "n\n" + "1\n" * 600, "a.log": "line\n" * 500_000})
    table, log = (site.web.get(f"/files/preview?path={n}").json() for n in ("a.csv", "a.log"))
    assert len(table["sheets"][0]["rows"]) == 500 and "first 500 rows" in table["notes"][0]
    assert len(log["text"][0]) == 100_000 and log["notes"] == ["Only its start is shown."]


def test_an_upload_stays_inside_and_overwrites_nothing(folder, tmp_path, site, monkeypatch):
    fill(folder, RENT | {"in/a.txt": "a"})
    (folder / "dangling").symlink_to(tmp_path / "outside")
    before = contents(folder)

    def upload(path, content=b"new"):
        return site.web.post("/files", params={"path": path}, content=content).status_code

    refused = ["rent.txt", "in", "dangling", "../x", ".env", ".agents/x", "no/x", "a\nb", ""]
    assert [upload(path) for path in refused] == [409, 409, 409, 400, 400, 400, 400, 400, 400]
    monkeypatch.setattr(files, "LARGEST_UPLOAD", 2_000_000)
    assert upload("big", b"x" * 2_000_001) == upload("big", iter([b"x" * 2_000_001])) == 413
    assert contents(folder) == before and not (tmp_path / "outside").exists()
    assert upload("in/b.bin", b"x" * 2_000_000) == 200
    assert (folder / "in/b.bin").stat().st_size == 2_000_000


def test_a_read_only_page_neither_adds_nor_undoes(folder):
    writing = ScriptedModel([call("write_file", path="a.txt", content="a"), answer()])
    run = Agent(writing, workspace=folder).run("Write.").run_id
    with Site(folder, read_only=True) as site:
        assert site.web.post("/files?path=b.txt", content=b"b").status_code == 403
        assert site.web.post(f"/runs/{run}/undo", json={}).status_code == 403
    assert set(contents(folder)) == {"a.txt"}


def test_the_history_has_this_folders_runs_in_pages(folder, tmp_path, site):
    (other := tmp_path / "work2").mkdir()
    for number in range(32):
        Agent(ScriptedModel([answer()]), [], folder).run(f"Goal {number}.")
    foreign = Agent(ScriptedModel([answer()]), [], other).run("Other.").run_id
    pages = [site.web.get("/runs", params={"start": start}).json() for start in (0, 30)]
    goals = [run["goal"] for page in pages for run in page["runs"]]
    assert goals == [f"Goal {number}." for number in range(31, -1, -1)]
    assert [page["more"] for page in pages] == [True, False]
    for part in ("turn", "changes", "trace", "evidence/0"):
        assert site.web.get(f"/runs/{foreign}/{part}").status_code == 404


def test_a_request_that_is_sent_again_with_its_key_starts_no_second_run(site):
    site.play(answer())
    goal = {"goal": "Go.", "wait": True}
    sent = [site.web.post("/runs", json=goal, headers={"Idempotency-Key": k}) for k in "aab"]
    first, again, other = (reply.json() for reply in sent)
    assert first == again and other["run_id"] != first["run_id"] and first["status"] == "done"
    with Journal() as journal:
        assert len(journal.runs()) == 2


def test_a_reply_that_has_no_effect_says_why(folder, site):
    fill(folder, RENT)
    run = site.run("Clear it.", call("delete_files", pattern="*"), answer())
    at, wait = f"/runs/{run['run_id']}", {"wait_id": run["wait_id"]}
    unknown = site.web.post(f"{at}/approve", json={"approve": True, "only": ["x"]} | wait)
    assert unknown.status_code == 400 and "no change to x" in unknown.text
    site.web.post(f"{at}/answer", json={"answer": "yes"} | wait)
    until(lambda: site.web.get(f"{at}/turn").json()["problem"])
    turn = site.web.get(f"{at}/turn").json()
    assert "should be different" in turn["problem"] and turn["wait_id"] == run["wait_id"]


@pytest.mark.parametrize("name", ["x", "..%2F..%2Fjournal", "0" * 16])
def test_a_conversation_of_another_folder_is_refused(site, name):
    assert site.web.get(f"/conversations/{name}").status_code in (400, 404)
