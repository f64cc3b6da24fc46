"""The same question for many files, and several separate jobs in one goal."""

from collections.abc import Iterator
from random import Random

from onbelay.runtime.evals.suite.builders import FIRMS, PEOPLE, TOWNS, money, table, task
from onbelay.runtime.evals.tasks import Task

_VERDICTS = {
    "positive": ("Lovely room, we will be back.", "Could not have been better.", "A real gem."),
    "negative": ("Dirty and loud. Never again.", "A waste of money.", "Rude staff, cold food."),
}


def tasks(chance: Random) -> Iterator[Task]:
    quotes = {f"quotes/q{n:02}.txt": (firm, money(chance)) for n, firm in enumerate(FIRMS, 1)}
    letters = {
        name: f"Hello,\nthanks for asking. We can do the job for {price:.2f} euros, within "
        f"{chance.randint(2, 9)} weeks.\nBest wishes from all of us at {firm}\n"
        for name, (firm, price) in quotes.items()
    }
    goal = "For each file in quotes, get the company and the price, and save them to prices.csv."
    saved = {"prices.csv": {"contains": [fact for quote in quotes.values() for fact in quote]}}
    yield task("price-of-each", "map", goal, letters, changes=saved)

    moods = {f"reviews/{n}.txt": chance.choice(list(_VERDICTS)) for n in range(11, 23)}
    reviews = {name: chance.choice(_VERDICTS[mood]) for name, mood in moods.items()}
    goal = "Go through every review and tell me whether it is positive or negative."
    rows = [(f"{name},{mood}", f"{name}: {mood}") for name, mood in moods.items()]
    yield task("mood-of-each", "map", goal, reviews, *rows)

    rent, keeper, amounts = chance.randint(700, 1900), chance.choice(PEOPLE), [*quotes.values()]
    files = {
        "lease.txt": f"The flat is in {chance.choice(TOWNS)}. The rent is {rent} a month.\n",
        "keys.txt": f"The spare key is with {keeper}.\n",
        "bills.csv": table("firm,amount", amounts),
    }
    goal = (
        "1. What is the rent in lease.txt?\n2. Who has the spare key, according to keys.txt?\n"
        "3. Add up the amounts in bills.csv.\n4. Write that total to total.txt."
    )
    saved = {"total.txt": {"contains": [sum(price for _, price in amounts)]}}
    yield task("four-jobs", "plan", goal, files, rent, keeper, changes=saved)
