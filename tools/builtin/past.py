"""Tools that search a run's earlier steps, and keep and recall notes between runs."""

from onbelay.tools.services import Services
from onbelay.tools.tool import tool


@tool(risk="read", needs=("stored", "dropped"), timeout=300)
def search_history(query: str, *, services: Services) -> str:
    """Find something in this run's earlier steps and whole results.

    Args:
        query: What you are looking for, in any words.
    """
    return services.history.search(query, services.step_budget(), services.check)


@tool(risk="read", needs=("remember",), required=True)
def remember(text: str, *, services: Services) -> str:
    """Keep a fact for later runs, as one full sentence."""
    assert services.memory
    return services.memory.remember(text)


@tool(risk="read", needs=("recall",), timeout=300)
def recall(query: str, *, services: Services) -> str:
    """Search notes from earlier runs, and indexed documents."""
    assert services.memory
    return services.memory.recall(query, services.step_budget())
