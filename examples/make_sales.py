"""Write examples/sales/sales.csv anew: three months of made-up orders, up to this month's end.

Each month has an order that is far too large, a negative one, and one that is entered twice.
"""

import csv
import random
from datetime import date, timedelta
from pathlib import Path

PRICES = {"Rope": 89.0, "Harness": 64.5, "Helmet": 52.0, "Shoes": 74.9}
REGIONS = ["North", "South", "East", "West"]


def orders(first: date, start_id: int) -> list[list[object]]:
    chance = random.Random(str(first))
    days = [first + timedelta(n) for n in range(31) if (first + timedelta(n)).month == first.month]
    rows = []
    for number, day in enumerate(sorted(days * 3), start_id):
        product = chance.choice(list(PRICES))
        rows.append([number, day, chance.choice(REGIONS), product, chance.randint(1, 6)])
    large, negative, twice = chance.sample(range(len(rows)), 3)
    rows[large][4], rows[negative][4] = chance.randint(90, 140), -chance.randint(8, 15)
    rows.insert(twice, rows[twice])
    return [[*row, f"{row[4] * PRICES[row[3]]:.2f}"] for row in rows]


def main() -> None:
    months = [date.today().replace(day=1)]
    while len(months) < 3:
        months.insert(0, (months[0] - timedelta(1)).replace(day=1))
    with (Path(__file__).parent / "sales" / "sales.csv").open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["order_id", "date", "region", "product", "units", "revenue"])
        for index, first in enumerate(months):
            writer.writerows(orders(first, 1001 + 100 * index))


if __name__ == "__main__":
    main()
