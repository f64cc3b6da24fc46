"""Questions to tables."""

import json
from collections import Counter
from collections.abc import Iterator
from random import Random
from statistics import fmean

from onbelay.runtime.evals.suite.builders import (
    FIRMS,
    PEOPLE,
    TOWNS,
    day,
    money,
    others,
    table,
    task,
)
from onbelay.runtime.evals.tasks import Task


def tasks(chance: Random) -> Iterator[Task]:
    yield from _expenses(chance)
    yield from _shop(chance)
    yield from _staff(chance)
    yield from _other_shapes(chance)


def _expenses(chance: Random) -> Iterator[Task]:
    kinds = ("travel", "meals", "software", "office")
    rows = sorted(
        (day(chance), chance.choice(PEOPLE[:5]), chance.choice(kinds), money(chance))
        for _ in range(120)
    )
    files = {
        "expenses.csv": table("date,employee,category,amount", rows),
        "README.txt": "Receipts go to the finance inbox by the fifth of each month.\n",
    }
    kind, person = chance.choice(kinds), chance.choice(PEOPLE[:5])
    total = sum(row[3] for row in rows if row[2] == kind)
    yield task("spend-on-category", "lookup", f"How much did we spend on {kind}?", files, total)
    february = sum(row[3] for row in rows if row[0].startswith("2026-02"))
    yield task(
        "spend-last-month", "lookup", "what were our total expenses last month", files, february
    )
    count = sum(row[1] == person and row[3] > 100 for row in rows)
    yield task(
        "claims-over", "lookup", f"How many expenses over 100 did {person} claim?", files, count
    )
    sums = {name: sum(row[3] for row in rows if row[1] == name) for name in PEOPLE[:5]}
    top = max(sums, key=sums.__getitem__)
    goal = "Work out who spent the most overall and save their name and total to top.txt"
    wanted = {"top.txt": {"contains": (top, sums[top]), "lacks": others(sums, top)}}
    yield task("top-spender-to-file", "multi_step", goal, files, changes=wanted)
    gap = sum(r[3] * ((r[2] == "travel") - (r[2] == "meals")) for r in rows)
    goal = "What's the difference between what we spent on travel and on meals?"
    yield task("travel-against-meals", "multi_step", goal, files, (gap, -gap))
    by_kind = tuple(sum(row[3] for row in rows if row[2] == name) for name in kinds)
    goal = "Create totals.csv with the total amount for each category."
    wanted = {"totals.csv": {"contains": (*kinds, *by_kind)}}
    yield task("totals-to-csv", "multi_step", goal, files, changes=wanted)


def _shop(chance: Random) -> Iterator[Task]:
    customers = [(n, name, TOWNS[n % 4]) for n, name in enumerate(FIRMS, 1)]
    idle = chance.choice(customers)
    buyers = [customer for customer in customers if customer != idle]
    states = ("shipped", "shipped", "pending", "cancelled")
    orders = [
        (
            500 + n,
            (buyers[n] if n < 7 else chance.choice(buyers))[0],
            money(chance),
            chance.choice(states),
        )
        for n in range(80)
    ]
    files = {
        "customers.csv": table("id,name,city", customers),
        "orders.csv": table("order_id,customer_id,total,status", orders),
    }
    order = chance.choice(orders)
    name = FIRMS[order[1] - 1]
    goal = f"Which customer placed order {order[0]}?"
    yield task("who-ordered", "multi_step", goal, files, name, lacks=others(FIRMS, name))
    goal = "Is there a customer who has never ordered anything? Who?"
    yield task("never-ordered", "multi_step", goal, files, idle[1], lacks=others(FIRMS, idle[1]))
    town = chance.choice(TOWNS)
    total = sum(row[2] for row in orders if TOWNS[row[1] % 4] == town)
    goal = f"What is the total value of all orders from customers in {town}?"
    yield task("orders-by-city", "multi_step", goal, files, total)


def _staff(chance: Random) -> Iterator[Task]:
    teams = ("Support", "Design", "Logistics")
    pay = chance.sample(range(31000, 88000, 250), len(PEOPLE))
    rows = [
        (name, teams[n % 3], pay[n], f"20{chance.randint(12, 25)}-0{n % 9 + 1}-15")
        for n, name in enumerate(PEOPLE)
    ]
    files = {"hr/staff.csv": table("Name,Team,Annual Salary,Start Date", rows)}
    team = chance.choice(teams)
    mean = fmean(row[2] for row in rows if row[1] == team)
    goal = f"average salary in the {team.lower()} team?"
    yield task("mean-salary", "lookup", goal, files, (round(mean, 2), round(mean), round(mean, 1)))
    sold = [
        (day(chance), chance.choice(("苹果", "香蕉", "橙子")), chance.randint(1, 40))
        for _ in range(60)
    ]
    apples = sum(row[2] for row in sold if row[1] == "苹果")
    yield task(
        "apples-sold",
        "lookup",
        "苹果一共卖了多少件？",
        {"销售.csv": table("日期,商品,数量", sold)},
        apples,
    )
    second = sorted(rows, key=lambda row: -row[2])[1][0]
    goal = "Who has the second highest salary in employees.csv?"
    yield task("misnamed-table", "recovery", goal, files, second)


def _other_shapes(chance: Random) -> Iterator[Task]:
    takings = [
        (f"{n:02}.02.2026", chance.choice(TOWNS), money(chance, 300, 2500)) for n in range(1, 28)
    ]
    spelled = [
        (d, town, f"{amount:,.2f} €".translate(str.maketrans(",.", ".,")))
        for d, town, amount in takings
    ]
    text = "Till export\n\n" + table("Day,Shop,Takings", spelled, ";")
    town = takings[0][1]
    total = sum(row[2] for row in takings if row[1] == town)
    yield task(
        "messy-export",
        "recovery",
        f"How much did the {town} shop take in?",
        {"till.csv": text},
        total,
    )
    weeks = {
        n: [(chance.choice(PEOPLE[:4]), chance.randint(2, 9)) for _ in range(15)]
        for n in range(1, 13)
    }
    files = {f"timesheets/week{n:02}.csv": table("person,hours", rows) for n, rows in weeks.items()}
    hours = sum(h for rows in weeks.values() for name, h in rows if name == PEOPLE[1])
    goal = f"Add up {PEOPLE[1]}'s hours across all the timesheets."
    yield task("hours-over-weeks", "long", goal, files, hours)
    stock = [
        {
            "sku": f"K-{100 + n}",
            "quantity": chance.randint(0, 60),
            "unit_price": money(chance, 1, 40),
        }
        for n in range(45)
    ]
    worth = sum(float(str(item["quantity"])) * float(str(item["unit_price"])) for item in stock)
    goal = "What is our whole inventory worth?"
    yield task(
        "stock-value", "multi_step", goal, {"inventory.json": json.dumps(stock, indent=1)}, worth
    )
    levels = ("high", "low", "low", "medium")
    tickets = [
        (n, chance.choice(PEOPLE[5:]), chance.choice(levels), chance.choice(("open", "closed")))
        for n in range(1, 90)
    ]
    files = {"tickets.csv": table("id,assignee,priority,state", tickets)}
    urgent = sum(row[2:] == ("high", "open") for row in tickets)
    yield task("open-tickets-zh", "lookup", "有多少个高优先级的工单还没关闭？", files, urgent)
    readings = [
        (f"S{n % 9 + 1}", day(chance), round(chance.uniform(17, 24), 1)) for n in range(200)
    ]
    faulty = chance.randrange(200)
    readings[faulty] = (*readings[faulty][:2], 87.5)
    goal = "One of the sensors gave a reading that looks way off. Which one, and what was it?"
    yield task(
        "odd-reading",
        "multi_step",
        goal,
        {"readings.csv": table("sensor,day,celsius", readings)},
        readings[faulty][0],
        87.5,
    )
    load = Counter(row[1] for row in tickets if row[3] == "open")
    most = max(load.values())
    busiest = tuple(name for name in load if load[name] == most)
    goal = "Who has the most open tickets, and how many do they have?"
    yield task("busiest-assignee", "multi_step", goal, files, busiest, most)
