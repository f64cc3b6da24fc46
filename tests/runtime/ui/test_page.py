"""Each job that the page is for, in a real Chromium."""

import io
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import docx
import pytest
from playwright.sync_api import expect

from onbelay import Journal, ModelError, ScriptedModel
from onbelay.models.model import Progress
from tests.browser import REBOUND
from tests.runtime.test_review import RENT, TWO_TRIES
from tests.runtime.ui.pages import Site, check_looks, press, say, serving_page, texts, workbook
from tests.scripts import Actor, answer, call, contents, fill, script_file
from tests.servers import until

SALES = "region,item,amount\nNorth,Rope,120\nSouth,Helmet,80\nNorth,Harness,45\nWest,Rope,60\n"
BY_REGION = "SELECT region, sum(amount) AS total FROM sales GROUP BY 1 ORDER BY 2 DESC"
HOSTILE = "<img src=x onerror=alert(1)><script>document.title='run'</script>"


def word_file(*paragraphs):
    document = docx.Document()
    for text in paragraphs:
        document.add_paragraph(text)
    document.save(data := io.BytesIO())
    return data.getvalue()


def count_runs():
    with Journal() as journal:
        return len(journal.runs())


def test_a_conversation_and_its_draft_outlast_a_reload_and_a_restart(folder, tmp_path, open_tab):
    fill(folder, RENT)
    options = ["-m", script_file(tmp_path / "s", [call("delete_files", pattern="*"), answer()])]
    with serving_page("ui", "-w", folder, *options, "--no-memory") as address:
        tab = open_tab(address)
        say(tab, "Clear it out.")
        expect(tab.get_by_text("Review the draft")).to_be_visible()
        assert "key" not in tab.url and tab.context.cookies() == []
        tab.reload()
        assert texts(tab, ".changes summary") == ["Deletedrent.txt"]
    expect(tab.get_by_role("alert")).to_contain_text("start it again")
    check_looks(tab, "lost")
    with serving_page("ui", "-w", folder, *options, "--no-memory") as address:
        tab = open_tab(address)
        press(tab, "Accept")
        expect(tab.get_by_text("1 file changed")).to_be_visible()
        assert contents(folder) == {}
        say(tab, "And again.")
        expect(tab.locator(".verdict")).to_have_count(2)
        press(tab, "New chat")
        expect(tab.get_by_text("This folder is empty")).to_be_visible()
        tab.get_by_role("tab", name="Chats").click()
        tab.get_by_role("link", name="Clear it out.").click()
        assert texts(tab, ".asked") == ["Clear it out.", "And again."]
    with Journal() as journal:
        assert journal.events("last")[0].grounds.known[0].source == "Clear it out."


def test_an_empty_page_suggests_goals_and_files_are_seen_pointed_at_and_added(
    folder, site, open_tab
):
    files = {"sales.csv": SALES, "notes/old plan.md": "# Plan\n\nBuy **rope**.", ".env": "A=1"}
    fill(folder, files | {"app.ini": "[db]\npassword = Xk29fjq8Lm3zPq\n"})
    tab = open_tab(site.address)
    assert texts(tab, ".suggestion")[0] == "In sales.csv, what is the total amount for each region?"
    assert texts(tab, "#panel .path") == ["notes/", "app.ini", "sales.csv"]
    check_looks(tab, "welcome")
    tab.get_by_role("button", name=re.compile("^sales.csv")).click()
    assert texts(tab, "dialog tbody tr:first-child td") == ["2", "North", "Rope", "120"]
    check_looks(tab, "preview")
    tab.keyboard.press("Escape")
    tab.get_by_role("button", name=re.compile("^app.ini")).click()
    assert texts(tab, "dialog pre") == ["[db]\npassword = [REDACTED]\n"]
    tab.keyboard.press("Escape")

    tab.get_by_label("Message").press_sequentially("Shorten @pla")
    assert texts(tab, "[role=option]") == ["notes/old plan.md"]
    check_looks(tab, "names")
    tab.keyboard.press("Enter")
    press(tab, "Point at sales.csv")
    site.play(answer())
    tab.keyboard.press("Enter")
    expect(tab.locator(".verdict")).to_be_visible()
    with Journal() as journal:
        assert journal.events("last")[0].settings.files == ("notes/old plan.md", "sales.csv")

    dropped = tab.evaluate_handle(
        """() => {
            const data = new DataTransfer();
            for (const name of ["new.txt", "sales.csv"]) data.items.add(new File(["Hi"], name));
            return data;
        }"""
    )
    tab.dispatch_event("main", "drop", {"dataTransfer": dropped})
    expect(tab.get_by_role("alert")).to_contain_text("sales.csv is already there")
    expect(tab.locator("#panel")).to_contain_text("new.txt")
    assert [(folder / name).read_text() for name in ("new.txt", "sales.csv")] == ["Hi", SALES]


class Slow(ScriptedModel):
    """It writes its answer until it is stopped, or let go."""

    def __init__(self, *given, **options):
        super().__init__(*given, **options)
        self.may_end = threading.Event()

    def complete(self, request):
        while request.decision == 1 and not self.may_end.wait(0.05):
            request.watch(Progress("writing", 5, 100, '{"answer": "The rent is'))
        return super().complete(request)


def test_a_run_is_watched_stopped_and_resumed(folder, site, open_tab):
    fill(folder, RENT)
    site.parts["model"] = model = Slow([call("read_file", path="rent.txt"), answer("It is 950.")])
    tab = open_tab(site.address)
    say(tab, "What is the rent?")
    tab.reload()
    expect(tab.locator(".draft")).to_have_text("The rent is")
    assert texts(tab, ".steps li") == ["Reading rent.txt"]
    expect(tab.locator(".clock")).to_have_text(re.compile(r"[1-9]\d* s"))
    check_looks(tab, "working")
    press(tab, "Stop")
    expect(tab.locator(".verdict")).to_contain_text("Stopped")
    model.may_end.set()
    press(tab, "Resume")
    expect(tab.locator(".prose")).to_have_text("It is 950.")
    tab.locator(".footer summary").click()
    assert texts(tab, ".steps li") == ["Reading rent.txt"]
    press(tab, "Open the trace")
    expect(tab.locator("dialog pre")).to_contain_text('read_file {"path": "rent.txt"}')
    check_looks(tab, "trace")


def test_a_download_shows_while_the_page_works_and_a_failure_says_what_to_do(folder, open_tab):
    may_end = threading.Event()

    def load(name, url, reporter):
        if name == "smollm2-1.7b":
            raise ModelError("There is no room. Free some.")
        while name == "qwen3-4b" and not may_end.wait(0.05):
            reporter.progress("qwen.gguf", 500_000_000, 2_000_000_000)
        return ScriptedModel([answer(f"I am {name}.")])

    with pytest.MonkeyPatch.context() as patch, Site(folder, load) as site:
        patch.setenv("ONBELAY_MODELS", str(folder.parent / "models"))
        tab = open_tab(site.address)
        tab.get_by_label("Model", exact=True).select_option("smollm2-1.7b")
        press(tab, "Download")
        expect(tab.get_by_role("alert")).to_contain_text("Free some. You can also choose another")
        assert site.web.post("/models/choose", json={"name": "qwen3-4b"}).status_code == 409
        tab.get_by_role("combobox", name="Model").select_option("qwen3-4b")
        check_looks(tab, "download")
        press(tab, "Download")
        expect(tab.locator("#model-state")).to_have_text("Downloading: 500 MB of 2.0 GB")
        tab.get_by_label("Effort").select_option("low")
        say(tab, "Who are you?")
        expect(tab.locator(".work")).to_contain_text("Waiting for the model")
        check_looks(tab, "loading")
        press(tab, "Stop")
        expect(tab.locator(".verdict")).to_contain_text("Stopped")
        say(tab, "Who are you now?")
        may_end.set()
        until(count_runs)
    with Journal() as journal:
        assert [(run.goal, run.model) for run in journal.runs()] == [
            ("Who are you now?", "qwen3-4b")
        ]
        assert journal.events("last")[0].settings.effort == "low"


def test_rows_show_as_a_table_and_a_chart_with_the_query_behind_them(folder, site, open_tab):
    fill(folder, {"sales.csv": SALES})
    rows = "region,total\nNorth,165\nSouth,80\nWest,60"
    site.play(call("query_database", sql=BY_REGION), answer(f"**By region:**\n{rows}"))
    tab = open_tab(site.address)
    say(tab, "What are the totals by region?")
    assert texts(tab, ".prose td") == ["North", "165", "South", "80", "West", "60"]
    assert texts(tab, ".verdict > *") == ["Not checked", "No second attempt confirmed it."]
    check_looks(tab, "table")
    press(tab, "Show as a chart")
    widths = [bar.bounding_box()["width"] for bar in tab.locator(".length").all()]
    assert [round(165 * width / widths[0]) for width in widths] == [165, 80, 60]
    check_looks(tab, "chart")
    press(tab, "The query")
    assert texts(tab, "dialog pre") == [BY_REGION] and texts(tab, "dialog td")[:2] == [
        "North",
        "165",
    ]


def test_a_quotation_is_marked_in_its_source(folder, site, open_tab):
    quote = "The rent is 950 a month."
    fill(folder, {"lease.txt": "Pets are welcome.\n" * 60 + f"{quote}\nKeys are at the desk.\n"})
    site.parts["model"] = Actor(intent="search_files.", read="It is 950.", quote=(quote, "950"))
    tab = open_tab(site.address)
    say(tab, "What is the rent?")
    assert texts(tab, ".verdict .tag") == ["Checked"]
    check_looks(tab, "answer")
    press(tab, "Quotation: lease.txt, line 61")
    assert texts(tab, "mark") == [quote]
    expect(tab.locator("mark")).to_be_in_viewport()
    check_looks(tab, "quotation")


def test_a_draft_is_shown_by_kind_and_accepted_in_part_and_undone(folder, site, open_tab):
    stock = [["Item", "Count", "Price"], ["Rope", 4, 120], ["Helmet", 9, 80], ["Sling", 30, 8.5]]
    letter = word_file("Dear tenant,", "The rent is 950 from May.", "Kind regards")
    fill(folder, RENT | {"stock.xlsx": workbook(Stock=stock), "letter.docx": letter})
    fill(folder, {"scan.txt": "x", "zz.bak": "y"})
    before = contents(folder)
    site.play(
        call("edit_table", path="stock.xlsx", sql="UPDATE stock SET Price = 88 WHERE Count = 9"),
        call("edit_file", path="letter.docx", old="950", new="990"),
        call("edit_file", path="rent.txt", old="950", new="990"),
        call("move_files", pattern="scan.txt", to="archive/"),
        call("delete_files", pattern="zz.bak"),
        answer(),
    )
    tab = open_tab(site.address)
    say(tab, "Raise the prices, and tidy up.")
    assert texts(tab, ".paragraph del") == ["950"] and texts(tab, ".paragraph ins") == ["990"]
    assert texts(tab, ".line:not(.paragraph) ins") == ["990"]
    assert texts(tab, ".moved") == ["Movedscan.txt → archive/scan.txt"]
    tab.locator("summary", has_text="stock.xlsx").click()
    assert texts(tab, "td.changed > *") == ["80", "88"]
    check_looks(tab, "review")
    assert contents(folder) == before
    for name in ("zz.bak", "letter.docx"):
        tab.get_by_label(f"Accept {name}").uncheck()
    press(tab, "Accept 3 of 5 files")
    expect(tab.locator(".verdict")).to_contain_text("Partly accepted")
    changed = {name for name, _ in before.items() ^ contents(folder).items()}
    assert changed == {"rent.txt", "stock.xlsx", "scan.txt", "archive/scan.txt"}

    press(tab, "New chat")
    tab.get_by_role("tab", name="Runs").click()
    expect(tab.locator("#panel")).to_contain_text("Changedrent.txt")
    tab.get_by_role("link", name="Raise the prices").click()
    press(tab, "See the changes")
    assert texts(tab, "dialog td.changed > *") == ["80", "88"]
    press(tab, "Close")
    check_looks(tab, "history")
    press(tab, "Undo")
    check_looks(tab, "undo")
    press(tab, "Undo it")
    expect(tab.locator(".verdict")).to_contain_text("Undone")
    assert contents(folder) == before and not (folder / "archive").exists()


def test_a_draft_is_sent_back_and_refused_and_undo_spares_a_later_edit(folder, site, open_tab):
    fill(folder, RENT | {"old.txt": "x"})
    site.play(call("delete_files", pattern="old.txt"), *TWO_TRIES)
    tab = open_tab(site.address)
    say(tab, "Raise the rent.")
    assert texts(tab, "ins") == ["990"]
    tab.get_by_label("Or say what should be different").fill("Make it 995.")
    tab.keyboard.press("Enter")
    expect(tab.locator("ins")).to_have_text("995")
    press(tab, "Refuse")
    expect(tab.locator(".verdict")).to_contain_text("Refused")
    assert contents(folder) == {"rent.txt": b"rent: 950\n", "old.txt": b"x"}
    say(tab, "Try again.")
    press(tab, "Accept all")
    expect(tab.get_by_text("2 files changed")).to_be_visible()
    check_looks(tab, "applied")
    fill(folder, {"rent.txt": "mine"})
    for name in ("Undo", "Undo it", "Restore the rest"):
        press(tab, name)
    expect(tab.get_by_role("alert")).to_contain_text("Left alone: rent.txt")
    assert contents(folder) == {"rent.txt": b"mine", "old.txt": b"x"}


def test_a_review_keeps_its_ticks_and_says_when_it_is_out_of_date(folder, site, open_tab):
    fill(folder, RENT | {"old.txt": "x"})
    site.play(call("delete_files", pattern="old.txt"), *TWO_TRIES)
    tab = open_tab(site.address)
    tab.route("**/changes", lambda route: route.abort(), times=1)
    say(tab, "Raise the rent.")
    press(tab, "Try again")
    tab.get_by_label("Accept old.txt").uncheck()
    say(tab, "No, make it 995.")
    expect(tab.locator("ins")).to_have_text("995")
    tab.reload()
    expect(tab.get_by_role("button", name="Accept 1 of 2 files")).to_be_enabled()
    fill(folder, {"rent.txt": "mine"})
    tab.reload()
    expect(tab.locator(".verdict")).to_contain_text("rent.txt changed after the draft")
    press(tab, "Edit the message")
    expect(tab.get_by_label("Message")).to_have_value("Raise the rent.")
    assert count_runs() == 1


def test_a_question_is_answered_with_a_button(folder, site, open_tab):
    fill(folder, {"paid.csv": "day,amount\n03/04/2026,5\n04/05/2026,7\n"})
    sql = "SELECT sum(amount) AS april FROM paid WHERE month(day) = 4"
    site.play(call("query_database", sql=sql), answer("That is all."))
    tab = open_tab(site.address)
    say(tab, "What was paid in April?")
    assert texts(tab, ".card button") == ["day-first", "month-first", "Answer"]
    check_looks(tab, "question")
    press(tab, "month-first")
    press(tab, "The query")
    assert texts(tab, "dialog td") == ["7"]


def test_a_chart_that_a_run_drew_shows_in_its_turn(folder, site, open_tab):
    fill(folder, {"sales.csv": SALES})
    site.play(call("draw_chart", sql=BY_REGION, path="regions.png"), answer())
    tab = open_tab(site.address)
    say(tab, "Draw the totals.")
    expect(tab.get_by_role("img", name="regions.png")).not_to_have_js_property("naturalWidth", 0)
    check_looks(tab, "picture")


def test_a_run_is_saved_as_a_skill_and_run_from_its_form(folder, site, open_tab):
    fill(folder, {"sales.csv": SALES})
    sql = "SELECT item, amount FROM sales WHERE region = 'North'"
    site.play(call("query_database", sql=sql), answer("Rope for 120, and Harness for 45."))
    tab = open_tab(site.address)
    say(tab, "What did North sell?")
    press(tab, "Save as a skill")
    tab.get_by_label("Its name").fill("By region")
    tab.get_by_label("Other words").fill("region=North")
    check_looks(tab, "save")
    press(tab, "Save")
    expect(tab.get_by_role("alert")).to_contain_text("Saved")
    tab.get_by_role("tab", name="Skills").click()
    tab.get_by_role("button", name="by-region").click()
    tab.get_by_label("region", exact=True).fill("South")
    check_looks(tab, "skill")
    tab.keyboard.press("Enter")
    expect(tab.locator(".verdict .tag").last).to_have_text("Skill: by-region")
    assert texts(tab, ".asked")[-1] == "What did South sell?" and texts(tab, "td") == [
        "Helmet",
        "80",
    ]


def test_notes_are_seen_and_forgotten(folder, tmp_path, site, memory, open_tab):
    site.parts["memory"] = memory
    memory.add("The boiler is in the cellar.", workspace=folder)
    other = memory.add("The safe is in the attic.", workspace=tmp_path)
    tab = open_tab(site.address)
    tab.get_by_role("tab", name="Files").press("ArrowLeft")
    assert texts(tab, "#panel .clamped") == ["The boiler is in the cellar."]
    check_looks(tab, "memory")
    tab.get_by_role("button", name="Forget").click()
    press(tab, "Forget it")
    expect(tab.locator("#panel")).to_contain_text("Nothing yet")
    assert [note.id for note in memory.notes()] == [other.id]


def test_two_tabs_a_double_click_and_a_lost_reply_change_nothing_twice(folder, site, open_tab):
    fill(folder, RENT | {"old.txt": "x"})
    add = call("edit_file", path="rent.txt", old="", new="paid\n")
    site.play(add, call("delete_files", pattern="old.txt"), answer())
    tab = open_tab(site.address)
    expect(tab.locator(".welcome")).to_be_visible()

    def lose_the_reply(route):
        route.fetch()
        route.abort()

    tab.route("**/conversations/*", lose_the_reply, times=1)
    tab.get_by_label("Message").fill("Note the payment.")
    press(tab, "Send")
    expect(tab.get_by_role("alert")).to_contain_text("does not answer")
    tab.get_by_role("button", name="Send", exact=True).dblclick()
    other = open_tab(site.address)
    other.get_by_role("button", name="Accept all").wait_for()
    other.route("**/status", lambda route: route.abort())
    tab.get_by_role("button", name="Accept all").dblclick()
    expect(tab.get_by_text("2 files changed")).to_be_visible()
    press(other, "Accept all")
    other.unroute("**/status")
    expect(other.get_by_text("2 files changed")).to_be_visible()
    assert contents(folder) == {"rent.txt": b"rent: 950\npaid\n"} and count_runs() == 1


def test_what_files_and_the_model_say_stays_text(folder, site, open_tab):
    name = "<img src=x>\u202e.md"
    links = (
        f"![a]({site.origin}/leak) [b](javascript:alert(1)) <{site.origin}/auto> __init__.py 2*3*4"
    )
    fill(folder, {name: f"{HOSTILE}\n\n{links}", "a.csv": f"{HOSTILE},b\n{HOSTILE},1\n"})
    site.play(answer(f"{HOSTILE}\n\n{links}\n\n| a | b |\n|---|---|\n| {HOSTILE} | 1 |"))
    tab, asked = open_tab(site.address), []
    tab.on("request", lambda request: asked.append(request.url))
    say(tab, HOSTILE)
    shown = f"a ({site.origin}/leak) [b](javascript:alert(1)) {site.origin}/auto __init__.py 2*3*4"
    assert texts(tab, ".prose p") == [HOSTILE, shown] and texts(tab, "td") == [HOSTILE, "1"]
    assert texts(tab, "#panel .path") == ["<img src=x>\\u202e.md", "a.csv"]
    tab.locator("#panel .item").first.click()
    assert texts(tab, "dialog .prose p") == [HOSTILE, shown]
    press(tab, "Close")
    assert tab.locator("main :is(img, a, script), dialog img").count() == 0
    assert not any("leak" in url for url in asked) and "run" not in tab.title()


def test_another_site_can_neither_act_nor_read_nor_frame_it(folder, site, browser):
    class Blank(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(f"<iframe src='{site.origin}'></iframe>".encode())

    fill(folder, RENT)
    attempt = """async ([origin, token]) => {
        const headers = {Authorization: `Bearer ${token}`};
        await fetch(`${origin}/files?path=new.txt`, {method: "POST", mode: "no-cors", body: "x"});
        return fetch(`${origin}/files`, {headers}).then(reply => reply.status, () => "blocked");
    }"""
    with ThreadingHTTPServer(("127.0.0.1", 0), Blank) as other, browser.new_context() as context:
        threading.Thread(target=other.serve_forever).start()
        try:
            (tab := context.new_page()).goto(site.address)
            expect(tab.locator("#panel")).to_contain_text("rent.txt")
            tab.goto(f"http://127.0.0.1:{other.server_port}")
            assert tab.evaluate(attempt, [site.origin, site.rules.token]) == "blocked"
            assert tab.frames[1].locator("#composer").count() == 0
            rebound = site.origin.replace("127.0.0.1", REBOUND)
            assert tab.goto(rebound).status == 403
            assert tab.evaluate(attempt, [rebound, site.rules.token]) == 403
        finally:
            other.shutdown()
    assert set(contents(folder)) == {"rent.txt"}


def test_without_the_key_the_page_says_how_to_get_in(site, open_tab):
    tab = open_tab(f"{site.origin}/#")
    expect(tab.get_by_role("alert")).to_contain_text("Open the address that `onbelay ui` printed")
    tab.goto(f"{site.origin}/#key={site.rules.new_ticket()}")
    expect(tab.locator(".welcome")).to_be_visible()
    expect(tab.get_by_role("alert")).to_be_empty()


@pytest.mark.slow
def test_the_default_model_does_a_whole_job(folder, warm, open_tab):
    fill(folder, {"sales.csv": SALES})
    with serving_page("ui", "-w", folder, "--no-memory", "--effort", "low") as address:
        tab = open_tab(address)
        say(tab, "In @sales.csv, set the amount of the Helmet to 95.")
        expect(tab.get_by_text("Review the draft")).to_be_visible(timeout=900_000)
        assert texts(tab, "td.changed > *") == ["80", "95"]
        check_looks(tab, "real")
        press(tab, "Accept")
        expect(tab.get_by_text("1 file changed")).to_be_visible(timeout=120_000)
    assert (folder / "sales.csv").read_text() == SALES.replace("80", "95")
