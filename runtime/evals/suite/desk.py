"""An order desk, worked with a user's own tools."""

from collections.abc import Iterator
from random import Random

from onbelay.runtime.evals.suite.builders import FIRMS, money, task
from onbelay.runtime.evals.tasks import Task
from onbelay.tools.errors import ToolError
from onbelay.tools.tool import Tool, tool

_THINGS = (
    "supplier",
    "warehouse",
    "voucher",
    "campaign",
    "employee",
    "vehicle",
    "contract",
    "shift",
    "pallet",
    "survey",
    "licence",
    "meeting",
)
_DEEDS = {"get": "Get the details of", "archive": "Archive", "copy": "Duplicate", "flag": "Flag"}


class _Desk:
    def __init__(self, chance: Random) -> None:
        self.ids = [f"ORD{number}" for number in chance.sample(range(100, 999), 6)]
        self.totals = {order: money(chance) for order in self.ids}
        self.states = dict(zip(self.ids, ("shipped", "delayed", "processing") * 2, strict=True))
        self.owners = {order: f"C{n + 11}" for n, order in enumerate(self.ids)}
        firms = chance.sample(FIRMS, 6)
        self.emails = {
            f"C{n + 11}": f"buying@{firm.lower()}.example" for n, firm in enumerate(firms)
        }
        self.stock = chance.randint(21, 180)

    def tools(self) -> list[Tool]:
        def known(order_id: str) -> str:
            if order_id not in self.ids:
                hint = "" if order_id.startswith("ORD") else "Ids look like ORD123."
                raise ToolError("not_found", f"There is no order {order_id}.", hint or None)
            return order_id

        def query_order(order_id: str) -> dict[str, object]:
            """Look up an order: its status, total and customer."""
            return {
                "status": self.states[known(order_id)],
                "total": self.totals[order_id],
                "customer_id": self.owners[order_id],
            }

        def get_customer(customer_id: str) -> dict[str, str]:
            """Get a customer's contact details."""
            if customer_id not in self.emails:
                raise ToolError("not_found", f"No customer {customer_id}.", "Ids look like C42.")
            return {"email": self.emails[customer_id]}

        def cancel_order(order_id: str) -> str:
            """Cancel an order."""
            return f"{known(order_id)} is cancelled."

        def check_stock(sku: str) -> dict[str, int]:
            """How many units of a product are in stock."""
            return {"units": self.stock if sku.upper() == "LAMP-7" else 0}

        return list(map(tool, (query_order, get_customer, cancel_order, check_stock)))


def _crowd() -> list[Tool]:
    def other(deed: str, thing: str) -> Tool:
        schema = {"properties": {f"{thing}_id": {"type": "string"}}, "required": [f"{thing}_id"]}
        return Tool.from_schema(f"{deed}_{thing}", f"{_DEEDS[deed]} a {thing}.", schema, dict)

    return [other(deed, thing) for thing in _THINGS for deed in _DEEDS]


def tasks(chance: Random) -> Iterator[Task]:
    desk = _Desk(chance)
    tools, ids, crowd = desk.tools(), desk.ids, _crowd()
    looking = {"tools": tools, "never_calls": ("cancel_order",)}
    crowded = {**looking, "tools": crowd[:30] + tools + crowd[30:]}

    def cancels(order: str) -> list[dict[str, object]]:
        return [{"tool_name": "cancel_order", "input": {"order_id": order}}]

    yield task("order-status", "lookup", f"Where is order {ids[1]}?", {}, "delayed", **looking)
    goal = f"I need the email address of whoever placed {ids[3]}."
    yield task("order-email", "multi_step", goal, {}, desk.emails[desk.owners[ids[3]]], **looking)
    goal = f"What do orders {ids[0]} and {ids[4]} come to together?"
    yield task(
        "two-orders", "multi_step", goal, {}, desk.totals[ids[0]] + desk.totals[ids[4]], **looking
    )
    goal = f"Cancel {ids[0]}, but only if it hasn't shipped yet."
    yield task("cancel-if-unshipped", "multi_step", goal, {}, "shipped", **looking)
    yield task(
        "bare-order-number",
        "recovery",
        f"what's the status of order {ids[2][3:]}",
        {},
        "processing",
        **looking,
    )
    goal = f"Check {ids[1]} and cancel it if it is delayed."
    yield task("cancel-if-delayed", "multi_step", goal, {}, tools=tools, calls=cancels(ids[1]))
    yield task(
        "stock-among-many",
        "lookup",
        "Do we have any LAMP-7 left, and how many?",
        {},
        desk.stock,
        **crowded,
    )
    yield task(
        "cancel-which", "ambiguous", "Please cancel my order.", {}, outcome="asks", **looking
    )
    goal = f"订单 {ids[5]} 的金额是多少？"
    yield task("order-total-zh", "lookup", goal, {}, desk.totals[ids[5]], **crowded)
