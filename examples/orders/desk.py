"""An order desk over made-up orders. Looking one up is free, and a cancellation asks first."""

from onbelay import ToolError, tool

ORDERS = {
    "ORD123": {"item": "60 m rope", "status": "shipped on Monday"},
    "ORD124": {"item": "helmet", "status": "delayed by three weeks"},
}


def _order(order_id: str) -> dict[str, str]:
    if order_id not in ORDERS:
        raise ToolError("not_found", f"There is no order {order_id}.", hint="Ids look like ORD100.")
    return ORDERS[order_id]


@tool(risk="read")
def query_order(order_id: str) -> dict[str, str]:
    """Look up the status of an order."""
    return _order(order_id)


@tool(risk="high")
def cancel_order(order_id: str) -> str:
    """Cancel an order."""
    _order(order_id)["status"] = "cancelled"
    return f"{order_id} is cancelled."
