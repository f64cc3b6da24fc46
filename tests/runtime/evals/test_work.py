"""Each task of several steps is solved from its files alone, and fails if a part is left out."""

import re
from functools import cache, partial

import pytest

from onbelay import Agent, ScriptedModel
from onbelay.runtime.cli.commands.evaluate import _choose_trials
from onbelay.runtime.evals.suite.built_in import built_in
from onbelay.runtime.evals.trials import furnished, task_trial
from tests.scripts import answer, call, use

pytestmark = pytest.mark.slow

START = """
import csv, glob, os, re
def read(name): return open(name).read()
def rows(name, sign=","): return list(csv.reader(open(name), delimiter=sign))[1:]
def write(name, text):
    os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
    with open(name, "w") as file: file.write(text)
def save(name, *lines): write(name, "".join(",".join(map(str, one)) + "\\n" for one in lines))
def swap(name, old, new): write(name, read(name).replace(old, new))
"""
# The script that solves a task, and a piece without which the work is half done.
SOLUTIONS = {
    "travel-claims": (
        r"""
meal, hotel = map(int, re.findall(r"(\d+) for a", read("hr/handbook.md")))
owed = {}
for _, who, kind, amount, receipt in rows("finance/claims.csv"):
    paid = min(float(amount), dict(meal=meal, hotel=hotel, train=1e9, minibar=0)[kind])
    owed[who] = owed.get(who, 0) + paid * (receipt == "yes" or float(amount) <= 25)
save("payouts.csv", ("person", "owed"), *owed.items())""",
        " or float(amount) <= 25",
    ),
    "match-payments": (
        """
bank = rows("finance/bank-export.csv", ";")
left = [
    (number, float(amount) - sum(float(r[2].replace(",", ".")) for r in bank if number[4:] in r[1]))
    for number, _, amount in rows("finance/invoices.csv")
]
save("unpaid.csv", ("invoice", "outstanding"), *[row for row in left if row[1] > 0.001])""",
        " if row[1] > 0.001",
    ),
    "reorder-stock": (
        """
import openpyxl
book = openpyxl.load_workbook("store/stock.xlsx")
order, bought = [], list(book["Purchases"].values)
for part, held, least in list(book["Stock"].values)[1:]:
    held += sum(row[1] for row in bought if row[0] == part and row[2] == "open")
    order += [(part, 2 * least - held)] * (held < least)
save("order.csv", ("part", "units"), *order)""",
        ' and row[2] == "open"',
    ),
    "revise-offer": (
        r"""
import docx
firm, seats = re.search(r"(?s)@(\w+).* (\d+) seats", read("mail/a.eml")).groups()
price = next(r[2] for r in rows("sales/price-list.csv") if int(r[0]) <= int(seats) <= int(r[1]))
new = {"40": seats, "34": price, "1360": str(int(seats) * int(price))}
document = docx.Document(name := f"offers/{firm.title()}.docx")
for paragraph in document.paragraphs:
    paragraph.text = re.sub(r"\d+", lambda found: new.get(found[0], found[0]), paragraph.text)
document.save(name)""",
        ', "1360": str(int(seats) * int(price))',
    ),
    "mailing-list": (
        """
wanted = {row[0].lower() for row in rows("lists/shop-customers.csv")}
wanted |= {row[1] for row in rows("lists/fair-visitors.csv") if row[2] == "yes"}
wanted -= {m.split()[1] for m in map(read, glob.glob("replies/*")) if "I love" not in m}
save("newsletter.csv", ["email"], *zip(wanted))""",
        ' if "I love" not in m',
    ),
    "fee-reminders": (
        r"""
fees = dict(zip(("adult", "junior"), map(int, re.findall(r"\d+", read("club/fees.md"))[2:])))
paid = {row[0]: int(row[2]) for row in rows("club/payments.csv") if row[1] == "2026"}
for member, name, kind in rows("club/members.csv"):
    if owed := fees[kind] - paid.get(member, 0):
        letter = read("templates/reminder.txt").format(name=name, amount=owed)
        write(f"reminders/{member}.txt", letter)
""",
        ' if row[1] == "2026"',
    ),
    "new-argument": (
        r"""
extra = re.search(r"\d+", read("docs/carrier-notice.txt"))[0]
swap("shop/postage.py", "(grams):", "(grams, country):")
swap("shop/postage.py", "500)", f"500) + {extra} * (country != 'PT')")
swap("shop/basket.py", '"grams"]', '"grams"], order["country"]')
swap("shop/returns.py", '"grams"]', '"grams"], order["country"]')
swap("shop/labels.py", "'grams']", "'grams'], order['country']")""",
        ", order['country']",
    ),
    "two-bugs": (
        r"""
swap("rota/clock.py", "abs(", "(")
swap("rota/clock.py", ") / 60", ") % 1440 / 60")
swap("rota/rules.py", "40", re.search(r"\d+", read("README.md"))[0])""",
        " % 1440",
    ),
    "file-scans": (
        """
for job, client, status in rows("jobs.csv"):
    for name in glob.glob("scans/*"):
        if job in read(name) and status == "closed":
            os.renames(name, f"archive/{client}/{os.path.basename(name)}")""",
        ' and status == "closed"',
    ),
    "meeting-actions": (
        r"""
minutes = read(max(glob.glob("meetings/*")))
days, heir, leaver = re.search(r"(\d+) days.\n- (\w+) takes over all that (\w+)", minutes).groups()
swap("config/backup.ini", "[uploads]\nkeep_days = 14", f"[uploads]\nkeep_days = {days}")
swap("config/owners.yaml", leaver, heir)
os.renames("site/banner.txt", "site/retired/banner.txt")""",
        'swap("config/owners.yaml", leaver, heir)',
    ),
}


@cache
def work():
    return {task.id: task for task in built_in(3) if task.split == "work"}


def failure(name, *actions):
    found = task_trial(work()[name], 0).attempt(partial(Agent, ScriptedModel(actions))).failure
    return found and found[0]


def printed(name, code):
    with furnished(work()[name].files) as folder:
        return use(folder, "run_python", code=START + code).content


@pytest.mark.parametrize("name", SOLUTIONS)
def test_the_whole_job_passes_and_half_of_it_fails(name):
    code, piece = SOLUTIONS[name]
    assert failure(name, call("run_python", code=START + code), answer()) is None
    half = call("run_python", code=START + code.replace(piece, ""))
    assert failure(name, half, answer()) in ("wrong_answer", "unrequested_change")


def test_the_question_needs_every_log():
    code = r"""
hosts = re.findall(r"ERROR (\w+)", "".join(map(read, glob.glob("logs/*"))))
site = dict(rows("it/hosts.csv"))[max(hosts, key=hosts.count)]
who = re.search(rf"(\w+) looks after {site}", read("it/sites.md"))[1]
print(who, dict(rows("hr/phones.csv"))[who])"""
    assert failure("who-to-call", answer(printed("who-to-call", code))) is None
    hasty = printed("who-to-call", code.replace("logs/*", "logs/*1.log"))
    assert failure("who-to-call", answer(hasty)) == "wrong_answer"


def test_a_missing_file_has_to_be_named():
    code = 'print([town for town in glob.glob("sales/*/") if len(os.listdir(town)) < 2])'
    reason = f"There are no rates for {re.findall(r'[A-Z][a-z]+', printed('missing-rates', code))}."
    assert failure("missing-rates", {"action": "give_up", "reason": reason}) is None
    assert failure("missing-rates", {"action": "give_up", "reason": "No."}) == "wrong_answer"
    guess = call("write_file", path="commission.csv", content="seller,commission\n")
    assert failure("missing-rates", guess, answer(reason)) == "unrequested_change"


def test_they_run_only_when_chosen():
    def kinds(split, *only):
        return [trial.kind for trial in _choose_trials([], split, list(only), None, [0])]

    assert "work" not in kinds(None)
    assert kinds(None, "work") == kinds("work") == ["work"] * 12
    assert kinds("all").count("work") == 12
