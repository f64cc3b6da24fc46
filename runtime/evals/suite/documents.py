"""Questions to notes, logs, source code and piles of small documents."""

import json
from collections import Counter
from collections.abc import Iterator
from random import Random

from onbelay.runtime.evals.suite.builders import FIRMS, PEOPLE, TOWNS, day, money, others, task
from onbelay.runtime.evals.tasks import Task

_FILLER = (
    "The kitchen rota was discussed again and left as it is.",
    "Printer toner is running low on the second floor.",
    "The summer outing needs a volunteer to collect ideas.",
    "Parking permits will be renewed automatically this year.",
    "Please keep the bicycle shed locked overnight.",
    "The plants in reception have been moved away from the radiator.",
)


def tasks(chance: Random) -> Iterator[Task]:
    yield from _notes(chance)
    yield from _logs(chance)
    yield from _project(chance)
    yield from _piles(chance)


def office(chance: Random) -> tuple[dict[str, str], dict[str, str]]:
    """A folder of notes, and the facts in it."""
    lead, deputy, caterer = chance.sample(PEOPLE, 3)
    phones = {
        name: f"555-0{n}"
        for name, n in zip(PEOPLE, chance.sample(range(100, 200), 10), strict=True)
    }
    facts = {"lead": lead, "phone": phones[lead], "code": str(chance.randint(1000, 9999))}
    facts |= {"days": str(chance.randint(23, 32)), "town": chance.choice(TOWNS), "caterer": caterer}
    chapters = [f"## Section {n}\n\n{' '.join(chance.sample(_FILLER, 4))}" for n in range(1, 40)]
    chapters[chance.randint(20, 35)] += (
        f"\n\nFull-time staff get {facts['days']} days of annual leave."
    )
    files = {
        "handbook.md": "# Handbook\n\n" + "\n\n".join(chapters) + "\n",
        "contacts.md": "\n".join(f"## {name}\nPhone: {phone}\n" for name, phone in phones.items()),
        "notes/building.txt": f"{_FILLER[4]}\nThe alarm code for the back door is {facts['code']}.\n",
        "notes/2026-02-10.md": f"# Weekly meeting\n\n{_FILLER[0]}\n\n{lead} will lead the website "
        f"relaunch, with {deputy} as deputy.\n",
        "notes/2026-02-17.md": f"# Weekly meeting\n\n{_FILLER[1]}\n\nThe offsite will be held in "
        f"{facts['town']}. {caterer} is sorting out the food.\n",
    }
    return files, facts


def _notes(chance: Random) -> Iterator[Task]:
    files, facts = office(chance)
    yield task(
        "alarm-code",
        "lookup",
        "I forgot the code for the back door alarm, what is it?",
        files,
        facts["code"],
    )
    goal = "What's the phone number of the person leading the website relaunch?"
    yield task("phone-of-lead", "multi_step", goal, files, facts["phone"])
    goal = "Where are we having the offsite?"
    yield task("offsite-place", "lookup", goal, files, facts["town"])
    goal = "According to handbook.md, how many days of annual leave do I get?"
    yield task("deep-in-handbook", "long", goal, files, facts["days"])
    room = chance.randint(201, 499)
    notes = {
        "会议记录.txt": f"周一例会\n\n年度预算评审改到{room}会议室举行。\n打印机下周维修。\n",
        "通知.txt": "食堂周五暂停营业。\n",
    }
    yield task("meeting-room-zh", "lookup", "预算评审在哪个会议室？", notes, room)
    names = chance.sample(("attic", "cellar", "garage", "porch", "shed", "study", "pantry"), 5)
    secret = chance.randint(100, 999)
    trail = {
        f"{a}.txt": f"Not here. Look in {b}.txt next.\n"
        for a, b in zip(["start", *names], names[:4], strict=False)
    }
    trail[f"{names[3]}.txt"] = f"You found it: {secret}.\n"
    trail[f"{names[4]}.txt"] = f"You found it: {secret + 1}.\n"
    yield task(
        "follow-the-trail",
        "long",
        "Begin at start.txt and follow the clues. What number is at the end?",
        trail,
        secret,
        lacks=(secret + 1,),
    )


def _logs(chance: Random) -> Iterator[Task]:
    services = ("auth", "billing", "search")
    texts = {"INFO": "request served", "WARN": "slow response", "ERROR": "connection refused"}
    events = [
        (
            f"2026-03-1{n // 150} {n % 150 // 10 + 8:02}:{n % 10 * 6:02}:{chance.randrange(60):02}",
            level,
            chance.choice(services),
        )
        for n, level in enumerate(chance.choices(list(texts), (14, 3, 2), k=450))
    ]
    files = {
        "app.log": "".join(f"{at} {level} [{name}] {texts[level]}\n" for at, level, name in events)
    }
    errors = [event for event in events if event[1] == "ERROR"]
    yield task("count-errors", "lookup", "How many errors are in app.log?", files, len(errors))
    counts = Counter(event[2] for event in errors)
    worst = tuple(name for name in counts if counts[name] == max(counts.values()))
    goal = "Which service is throwing the most errors?"
    yield task("worst-service", "multi_step", goal, files, worst, lacks=others(services, *worst))
    yield task(
        "last-error", "lookup", "When did the last error happen?", files, errors[-1][0][11:16]
    )
    hits = [
        (f"10.0.0.{chance.randint(1, 9)}", chance.choice((200, 200, 200, 404, 500)))
        for _ in range(300)
    ]
    lines = (
        f'{ip} - - [12/Mar/2026:10:{n // 6:02}:00 +0000] "GET /p/{n % 7} HTTP/1.1" {code} {900 + n}\n'
        for n, (ip, code) in enumerate(hits)
    )
    missing = sum(code == 404 for _, code in hits)
    yield task(
        "count-404",
        "lookup",
        "how many requests got a 404?",
        {"logs/access.log": "".join(lines)},
        missing,
    )


def project(chance: Random) -> dict[str, str]:
    return {
        "src/client.py": f"from src.tools import slugify\n\nMAX_RETRIES = {chance.randint(13, 29)}\n\n\n"
        "def fetch(title):\n    return f'/pages/{slugify(title)}'\n",
        "src/tools.py": "def slugify(text):\n    return text.lower().replace(' ', '-')\n\n\n"
        "def clamp(value, low, high):\n    return max(low, min(value, high))\n",
        "src/prices.py": "def with_tax(net, rate):\n    # TODO: round to cents\n    return net - net * rate\n",
        "config/dev.yaml": f"server:\n  port: 8000\n  debug: true\ndatabase:\n  host: localhost\n  port: {chance.randint(5400, 5449)}\n",
        "config/prod.yaml": f"server:\n  port: 443\n  debug: false\ndatabase:\n  host: db.internal\n  port: {chance.randint(5450, 5499)}\n",
        "README.md": "# Pages\n\nA small client for the page service.\n",
    }


def _project(chance: Random) -> Iterator[Task]:
    files = project(chance)
    ports = [int(files[f"config/{name}.yaml"].split()[-1]) for name in ("prod", "dev")]
    yield task(
        "database-port",
        "lookup",
        "Which port does the database use in prod?",
        files,
        ports[0],
        lacks=(ports[1],),
    )
    yield task(
        "where-defined", "lookup", "Which file defines the slugify function?", files, "tools.py"
    )
    retries = int(files["src/client.py"].split("= ")[1].split()[0])
    yield task(
        "misspelt-file", "recovery", "What is MAX_RETRIES set to in src/clients.py?", files, retries
    )


def _piles(chance: Random) -> Iterator[Task]:
    bills = [
        (
            f"INV-{2040 + n}",
            chance.choice(FIRMS[:4]),
            money(chance, 50, 900),
            ("paid", "paid", "unpaid")[n % 3],
        )
        for n in range(24)
    ]
    files = {
        f"invoices/{number}.txt": f"INVOICE {number}\nCustomer: {firm}\nDate: {day(chance)}\nStatus: {state}\nTotal: ${total:.2f}\n"
        for number, firm, total, state in bills
    }
    yield task(
        "sum-invoices",
        "long",
        "What do all the invoices add up to?",
        files,
        sum(bill[2] for bill in bills),
    )
    owed = sum(bill[2] for bill in bills if bill[3] == "unpaid")
    yield task(
        "unpaid-invoices", "long", "How much are we still owed on unpaid invoices?", files, owed
    )
    person, firm, count = chance.choice(PEOPLE), chance.choice(FIRMS), chance.randint(14, 90)
    address = f"{person}@{firm}.example".lower()
    letter = f"Hello,\n\nwe would like to order {count} folding chairs for our new office in {chance.choice(TOWNS)}. Please reply to {address}.\n\nBest wishes,\n{person}\n{firm} Ltd\n"
    goal = "Pull the sender's name, email and the quantity out of enquiry.txt and put them in lead.json"
    wanted = {"lead.json": {"contains": (json.dumps(address), person, count)}}
    yield task("extract-fields", "multi_step", goal, {"enquiry.txt": letter}, changes=wanted)
    sizes = {
        f"media/{name}.{kind}": "x" * size
        for name, kind, size in zip(
            ("intro", "team", "logo", "map", "hall", "yard"),
            ("png", "jpg") * 3,
            chance.sample(range(900, 60000), 6),
            strict=True,
        )
    }
    largest = max(sizes, key=lambda name: len(sizes[name])).removeprefix("media/")
    yield task(
        "largest-file", "lookup", "What's the biggest file in the media folder?", sizes, largest
    )
    amounts = [money(chance, 3, 60) for _ in range(14)]
    slips = {
        f"receipts/{n + 1:02}.txt": f"Corner Cafe\n\nThanks for coming!\nYou paid {amount:.2f} by card.\n"
        for n, amount in enumerate(amounts)
    }
    yield task("sum-receipts", "long", "Total up the receipts for me.", slips, sum(amounts))
