"""One call of a tool: its arguments, its result, and the result's budget."""
