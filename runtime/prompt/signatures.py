"""A tool in one line."""

from onbelay.models.grammar.signature import field_list
from onbelay.tools.tool import Tool


def signature(tool: Tool) -> str:
    """`name(a: str, b?: int): What it does.` Built-in tools' argument names say enough."""
    fields = ", ".join(field_list(tool.parameters, tool.parameters, 0, not tool.needs))
    head = f"{tool.name}({fields})"
    return f"{head}: {tool.description}" if tool.description else head
