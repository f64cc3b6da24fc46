"""Office work of several steps: the rules are in one file, and the data in others."""

from collections import Counter
from random import Random

from onbelay.runtime.evals.suite.builders import (
    FIRMS,
    PEOPLE,
    TOWNS,
    day,
    money,
    others,
    table,
    task,
    word_file,
    workbook,
)
from onbelay.runtime.evals.tasks import Task


def travel_claims(chance: Random) -> Task:
    caps = {"meal": chance.randint(30, 45), "hotel": chance.randint(110, 150), "train": 999}
    rows, owed = [], dict.fromkeys(PEOPLE, 0.0)
    for person in chance.sample(PEOPLE * 16, 160):
        kind, amount = chance.choice([*caps, *caps, "minibar"]), money(chance, 5, 190)
        receipt = chance.choice(("yes", "yes", "yes", "no"))
        rows.append((day(chance), person, kind, amount, receipt))
        owed[person] += min(amount, caps.get(kind, 0)) * (receipt == "yes" or amount <= 25)
    rules = (
        "# Staff handbook\n\nIn force from 1 January {}.\n\n## Leave\nAsk two weeks ahead.\n\n"
        "## Away from the office\nWe pay at most {} for a meal and {} for a hotel, on each claim. "
        "Trains are paid in full, and the minibar never. A claim of over 25 with no receipt is "
        "not paid at all.\n"
    )
    files = {
        "hr/handbook.md": rules.format(2026, caps["meal"], caps["hotel"]),
        "hr/old/handbook.md": rules.format(2023, 22, 90),
        "travel-tips.md": "Book trains early. Hotels near the fair cost about 170.\n",
        "finance/claims.csv": table("date,person,kind,amount,receipt", rows),
    }
    goal = (
        "Work out what we owe each person for their travel claims under our current rules, and "
        "save it as payouts.csv with the columns person and owed."
    )
    return task("travel-claims", "work", goal, files, rows={"payouts.csv": [*owed.items()]})


def match_payments(chance: Random) -> Task:
    bills = [(f"INV-{4100 + n}", chance.choice(FIRMS), money(chance, 90, 900)) for n in range(90)]
    payments, unpaid = [(f"Card fee {n}", -money(chance, 1, 9)) for n in range(20)], []
    for index, (number, firm, amount) in enumerate(chance.sample(bills, 90)):
        parts = [[], [50.0], [40.0, amount - 40], *[[amount]] * 12][index % 15]
        spelled = chance.choice((number, number.lower(), number.replace("-", " ")))
        payments += [(f"{firm.upper()} LTD {spelled} thanks", part) for part in parts]
        unpaid += [(number, amount - sum(parts))] * (index % 15 < 2)
    lines = sorted((day(chance), text, f"{paid:.2f}".replace(".", ",")) for text, paid in payments)
    files = {
        "finance/invoices.csv": table("invoice,customer,amount", bills),
        "finance/bank-export.csv": table("Booked,Text,Amount", lines, ";"),
        "finance/quotes.csv": table("quote,amount", [(f"Q-{n}", money(chance)) for n in range(40)]),
    }
    goal = (
        "Go through the bank export and find the invoices that aren't fully paid. Some people pay "
        "in parts. I'd like them in unpaid.csv, with the columns invoice and outstanding."
    )
    return task("match-payments", "work", goal, files, rows={"unpaid.csv": unpaid})


def reorder_stock(chance: Random) -> Task:
    stock = [(f"P{n}", chance.randint(0, 90), chance.randint(10, 30)) for n in range(200, 280)]
    coming = [(chance.choice(stock)[0], 10, chance.choice(("open", "cancelled"))) for _ in stock]
    due = Counter(part for part, _, status in coming if status == "open")
    levels = [(part, held + 10 * due[part], least) for part, held, least in stock]
    sheets: dict[str, list[tuple[object, ...]]] = {
        "Stock": [("part", "on hand", "minimum"), *stock],
        "Purchases": [("part", "units", "status"), *coming],
        "How we order": [
            ("rule",),
            ("What is available is what is on hand, plus the units of open purchases.",),
            ("If that is below the minimum, order enough to bring it to twice the minimum.",),
        ],
    }
    files: dict[str, str | bytes] = {
        "store/stock.xlsx": workbook(sheets),
        "store/last-order.csv": "part,units\nP201,30\n",
    }
    goal = "Make this week's order from the stock workbook: order.csv, with part and units."
    order = [(part, 2 * least - level) for part, level, least in levels if level < least]
    return task("reorder-stock", "work", goal, files, rows={"order.csv": order})


def revise_offer(chance: Random) -> Task:
    firm, other = chance.sample(FIRMS, 2)
    seats, price = chance.randint(51, 95), chance.randint(21, 28)
    offer = (
        "# Offer for {}\n\nNumber of seats: 40\n\nPrice of a seat: 34 euros\n\n"
        "Total: 1360 euros\n\nPayment is due within 14 days.\n"
    )
    mail = "From: buying@{}.example\nDate: {} Mar 2026 09:00 +0000\nSubject: Offer\n\n{}\n"
    tiers = [(1, 49, 34), (50, 99, price), (100, 999, 19)]
    files: dict[str, str | bytes] = {
        **{f"offers/{name}.docx": word_file(offer.format(name)) for name in (firm, other)},
        "mail/a.eml": mail.format(firm.lower(), 12, f"Sorry, one more change: {seats} seats."),
        "mail/b.eml": mail.format(firm.lower(), 10, "We now need 120 seats."),
        "mail/c.eml": mail.format(other.lower(), 16, "Could we have 45 seats?"),
        "sales/price-list.csv": table("from seats,to seats,price of a seat", tiers),
    }
    goal = f"{firm} wrote about their offer. Update it to what they want now, at our list price."
    check = {"contains": [seats, price, seats * price, "14 days"], "lacks": [40, 34, 1360]}
    return task("revise-offer", "work", goal, files, changes={f"offers/{firm}.docx": check})


def mailing_list(chance: Random) -> Task:
    everyone = chance.sample([f"{p}@{f}.example".lower() for p in PEOPLE for f in FIRMS], 70)
    left, asking = everyone[27:67:8], everyone[2:70:14]
    shop = [(email.title(), chance.choice(TOWNS)) for email in everyone[:45]]
    fair = [
        (day(chance), email, "no" if n > 34 else "yes") for n, email in enumerate(everyone[25:])
    ]
    wishes = ("Take me off your list.", "No more newsletters, please.", "Stop writing to me.")
    mails = [(email, chance.choice(wishes)) for email in left]
    mails += [(email, "I love the newsletter. When is the next?") for email in asking]
    files = {
        "lists/shop-customers.csv": table("Email,Town", shop),
        "lists/fair-visitors.csv": table("date,address,agreed to mail", fair),
        **{
            f"replies/{number}.txt": f"From: {email}\n\n{text}\n"
            for number, (email, text) in enumerate(chance.sample(mails, len(mails)), 101)
        },
    }
    goal = (
        "Build newsletter.csv, with one column, email: all shop customers, and the fair visitors "
        "who agreed. Nobody twice, and nobody who has replied that they want out."
    )
    wanted = [(email,) for email in others(everyone[:60], *left)]
    return task("mailing-list", "work", goal, files, rows={"newsletter.csv": wanted})


def fee_reminders(chance: Random) -> Task:
    fees = {"adult": chance.randint(120, 160), "junior": chance.randint(60, 90)}
    members = [(f"M{n}", chance.choice(PEOPLE), chance.choice([*fees])) for n in range(301, 361)]
    late = dict(zip(chance.sample(members, 5), (0, 0, 0, 20, 35), strict=True))
    paid = [(m[0], 2025, fees[m[2]]) for m in members]
    paid += [(m[0], 2026, part) for m in members if (part := late.get(m, fees[m[2]]))]
    letter = "Dear {name},\n\nYou still owe {amount} euros for 2026.\n\nThe treasurer\n"
    files = {
        "club/members.csv": table("member,name,class", members),
        "club/payments.csv": table("member,year,paid", paid),
        "club/fees.md": "For 2025 and 2026, adults pay {adult} and juniors {junior}.".format(
            **fees
        ),
        "templates/reminder.txt": letter,
        "templates/welcome.txt": "Dear {name},\n\nWelcome to the club.\n",
    }
    goal = (
        "Write a reminder from our template for each member who hasn't paid the whole 2026 fee. "
        "Name them by member number, like reminders/M123.txt."
    )
    letters = {
        f"reminders/{member}.txt": {"contains": [name, fees[kind] - part, "The treasurer"]}
        for (member, name, kind), part in late.items()
    }
    return task("fee-reminders", "work", goal, files, changes=letters)


def missing_rates(chance: Random) -> Task:
    town = chance.choice(TOWNS)
    files = {"sales/README.md": "Each branch sends its sales, and its own rates of commission.\n"}
    for branch in TOWNS:
        sales = [(day(chance), chance.choice(PEOPLE), money(chance)) for _ in range(60)]
        files[f"sales/{branch}/sales.csv"] = table("date,seller,amount", sales)
        if branch != town:
            rates = [(seller, chance.randint(2, 9)) for seller in PEOPLE]
            files[f"sales/{branch}/rates.csv"] = table("seller,percent", rates)
    goal = "Payroll needs each seller's total commission over all branches, in commission.csv."
    return task("missing-rates", "work", goal, files, outcome="not_found", mentions=[town])


TASKS = (
    travel_claims,
    match_payments,
    reorder_stock,
    revise_offer,
    mailing_list,
    fee_reminders,
    missing_rates,
)
