from onbelay import tool


@tool
def query_order(order_id: str) -> str:
    """Look up the status of an order."""
    return f"{order_id} is shipped"
