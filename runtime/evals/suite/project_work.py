"""Work of several steps on code, settings and folders."""

from random import Random

from onbelay.runtime.evals.suite.builders import FIRMS, PEOPLE, TOWNS, day, others, table, task
from onbelay.runtime.evals.tasks import Task

_SHOP = {
    "shop/__init__.py": "",
    "shop/postage.py": "def postage(grams):\n    return 300 + 50 * (grams // 500)\n",
    "shop/basket.py": "from shop.postage import postage\n\n\ndef total(order):\n"
    '    return order["cents"] + postage(order["grams"])\n',
    "shop/returns.py": "from shop import postage as rates\n\n\ndef refund(order):\n"
    '    return order["cents"] - rates.postage(order["grams"])\n',
    "shop/labels.py": "from shop.postage import postage as stamp\n\n\ndef label(order):\n"
    "    return f\"{order['country']} {stamp(order['grams'])}\"\n",
    "shop/stock.py": "def is_low(units):\n    return units < 5\n",
    "tests/test_shop.py": "from shop.basket import total\n\n\ndef test_total():\n"
    '    assert total({"cents": 1000, "grams": 600, "country": "PT"}) == 1350\n',
}


def new_argument(chance: Random) -> Task:
    extra = chance.randrange(210, 900, 10)
    note = f"Parcels within PT cost what they did. Any other country costs {extra} cents more.\n"
    goal = (
        "postage() needs a second, required argument, country, and should charge as the carrier's "
        "notice says. Every caller passes the order's country. The tests should still pass."
    )
    script = f"""
from shop import basket, labels, postage, returns
for country, cost in (("PT", 400), ("BE", {400 + extra})):
    order = dict(cents=5000, grams=1200, country=country)
    assert postage.postage(1200, country=country) == cost
    assert (basket.total(order), returns.refund(order)) == (5000 + cost, 5000 - cost)
    assert labels.label(order) == country + " " + str(cost)
assert not (postage.postage.__defaults__ or postage.postage.__kwdefaults__)
"""
    files = _SHOP | {"docs/carrier-notice.txt": note, "docs/returns.txt": "Returns take a week.\n"}
    changes: dict[str, object] = {"shop/*.py": {}, "tests/*.py": {}}
    return task("new-argument", "work", goal, files, changes=changes, script=script)


def two_bugs(chance: Random) -> Task:
    week, rate = chance.randint(35, 39), chance.randrange(12, 30, 2)
    files = {
        "README.md": f"Shifts may run past midnight. Hours over {week} a week are paid 1.5 times.\n",
        "rota/__init__.py": "",
        "rota/clock.py": 'def minutes(time):\n    hour, minute = time.split(":")\n'
        "    return int(hour) * 60 + int(minute)\n\n\n"
        "def hours(start, end):\n    return abs(minutes(end) - minutes(start)) / 60\n",
        "rota/rules.py": "WEEK = 40\nOVERTIME = 1.5\n",
        "rota/pay.py": "from rota.clock import hours\nfrom rota.rules import OVERTIME, WEEK\n\n\n"
        "def pay(shifts, rate):\n    worked = sum(hours(*shift) for shift in shifts)\n"
        "    return rate * (min(worked, WEEK) + OVERTIME * max(worked - WEEK, 0))\n",
        "tests/test_pay.py": "from rota.pay import pay\n\n\ndef test_a_week_of_nights():\n"
        f'    assert pay([("22:00", "06:00")] * 5, {rate}) == {rate * (60 - week / 2)}\n',
    }
    goal = "The pay test fails. The test and the README are right, so fix the code."
    script = f"""
from rota.pay import pay
assert pay([("23:30", "01:00"), ("09:00", "12:00")], 10) == 45
assert pay([("08:00", "18:00")] * 5, 2) == {150 - week}
"""
    return task("two-bugs", "work", goal, files, changes={"rota/*.py": {}}, script=script)


def file_scans(chance: Random) -> Task:
    jobs = {
        f"J{n}": (chance.choice(FIRMS), ("closed", "open")[n % 3 == 0]) for n in range(510, 540)
    }
    files = {"jobs.csv": table("job,client,status", [(job, *row) for job, row in jobs.items()])}
    changes: dict[str, object] = {}
    for number, job in enumerate(chance.sample([*jobs], 24), 1):
        name, (client, status) = f"scan{number:03}.txt", jobs[job]
        text = files[f"scans/{name}"] = f"Delivery note\nOur job: {job}\nSigned {day(chance)}\n"
        if status == "closed":
            changes[f"scans/{name}"] = {"exists": False}
            changes[f"archive/{client}/{name}"] = {"equals": text}
    goal = (
        "Move the scans that belong to closed jobs into archive, in a folder for each client, "
        "named as in the job list. Keep the file names, and leave the other scans where they are."
    )
    return task("file-scans", "work", goal, files, changes=changes)


def meeting_actions(chance: Random) -> Task:
    leaver, heir, third = chance.sample(PEOPLE, 3)
    days = chance.randint(40, 90)
    files = {
        "config/backup.ini": "[database]\nkeep_days = 14\n\n[uploads]\nkeep_days = 14\n",
        "config/owners.yaml": f"billing: {leaver}\nsearch: {third}\nmail: {leaver}\n",
        "site/banner.txt": "Closed for stocktaking.\n",
        "site/hours.txt": "Open 9 to 17.\n",
        "meetings/2026-03-02.md": "Agreed: open until 18 in the summer. Not before June.\n",
        "meetings/2026-03-16.md": f"- Keep backups of uploads for {days} days.\n"
        f"- {heir} takes over all that {leaver} owns.\n- Open at 8 from now on.\n"
        "- The banner goes into site/retired, under the same name.\n\n"
        "Later: the opening hours stay as they are, after all.\n",
    }
    backup = f"[database]\nkeep_days = 14\n\n[uploads]\nkeep_days = {days}\n"
    changes = {
        "config/backup.ini": {"equals": backup},
        "config/owners.yaml": {"equals": files["config/owners.yaml"].replace(leaver, heir)},
        "site/banner.txt": {"exists": False},
        "site/retired/banner.txt": {"equals": files["site/banner.txt"]},
    }
    goal = "Please make the changes we agreed on in the last meeting. Leave the minutes alone."
    return task("meeting-actions", "work", goal, files, changes=changes)


def who_to_call(chance: Random) -> Task:
    hosts = [f"srv{number}" for number in chance.sample(range(10, 99), 12)]
    phones = dict(zip(PEOPLE, chance.sample(range(4100, 4999), 10), strict=True))
    keepers = dict(zip(TOWNS, chance.sample(PEOPLE, 4), strict=True))
    # The host with the most lines, and the one with the most errors in one log, are others.
    files, quiet = {}, [(host, "INFO") for host in hosts * 12] + [(hosts[1], "WARN")] * 40
    for index in range(3):
        lines = quiet + [(hosts[0], "ERROR")] * 9 + [(hosts[index + 1], "ERROR")] * 15
        files[f"logs/app-{index + 1}.log"] = "".join(
            sorted(
                f"{day(chance)} {level} {host} job {chance.randint(1, 999)}\n"
                for host, level in lines
            )
        )
    files |= {
        "it/hosts.csv": table("host,site", sorted(zip(hosts, TOWNS * 3, strict=True))),
        "it/sites.md": "".join(f"{who} looks after {town}.\n" for town, who in keepers.items()),
        "hr/phones.csv": table("name,extension", phones.items()),
    }
    goal = "Who looks after the machine with the most errors in our logs, and on what extension?"
    who = keepers[TOWNS[0]]
    return task("who-to-call", "work", goal, files, who, phones[who], lacks=others(PEOPLE, who))


TASKS = (new_argument, two_bugs, file_scans, meeting_actions, who_to_call)
