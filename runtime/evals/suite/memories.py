"""Goals that only an earlier run, a note or an indexed document can settle."""

from collections.abc import Iterator
from random import Random

from onbelay.runtime.evals.suite.builders import FIRMS, PEOPLE, TOWNS, money, table, task
from onbelay.runtime.evals.tasks import Task


def tasks(chance: Random) -> Iterator[Task]:
    person, other = chance.sample(PEOPLE, 2)
    old, new = chance.sample(range(1000, 9999), 2)
    noise = (
        f"{other} waters the plants on Fridays.",
        f"The printer was bought from {chance.choice(FIRMS)}.",
        f"The summer party is in {chance.choice(TOWNS)}.",
    )
    files = {"agenda.txt": "Monday: planning.\nThursday: review of the supplier list.\n"}

    notes = (*noise, f"{person} looks after our bookkeeping.")
    yield task("who-keeps-books", "memory", "Who does our accounts?", files, person, notes=notes)
    told = (f"Remember that the door code is {old}.", f"Remember that the door code is now {new}.")
    goal = "What's the code for the door?"
    yield task("newer-code", "memory", goal, files, new, lacks=(old,), notes=noise, earlier=told)
    goal = "What is the VAT number of our company?"
    yield task("never-told", "memory", goal, files, outcome="not_found", notes=noise)

    amounts, limit = [money(chance) for _ in range(40)], chance.randrange(200, 350, 10)
    orders = {"orders.csv": table("order,amount", enumerate(amounts, 1))}
    notes = (*noise, f"A big order is one with an amount above {limit}.")
    count = sum(amount > limit for amount in amounts)
    yield task("own-term", "memory", "How many big orders are there?", orders, count, notes=notes)
    goal, asked = "What total did you find last time?", ("What do all the orders add up to?",)
    yield task("last-time", "memory", goal, orders, sum(amounts), earlier=asked)

    days = chance.randint(21, 34)
    handbook = (
        "# Travel\n\nTrains are booked in second class.\n\n"
        f"# Leave\n\nStaff get {days} days of paid leave a year.\n\n"
        "# Equipment\n\nLaptops are replaced every four years.\n"
    )
    goal, library = "How much holiday do we get?", {"handbook.md": handbook}
    yield task("cite-handbook", "memory", goal, files, days, "handbook.md, line 7", indexed=library)
