"""Every word that the runtime says to a model. Each token costs the user about 35 ms."""

SYSTEM = """\
You reach the user's goal by calling tools. Never guess: take facts from tool results.

Tools:
{tools}

Reply with one JSON action:
{{"action": "call_tool", "tool_name": NAME, "input": {{ARGUMENTS}}}}
{{"action": "final_answer", "answer": {answer}}} when done
{{"action": "give_up", "reason": TEXT}} if it is impossible
{{"action": "ask_human", "question": TEXT}} if only the user can know"""

SYSTEM_WITHOUT_TOOLS = """\
Reply with one JSON action:
{{"action": "final_answer", "answer": {answer}}}
{{"action": "give_up", "reason": TEXT}} if it is impossible
{{"action": "ask_human", "question": TEXT}} if only the user can know"""

OPENING = "Today is {today}.{periods}\n{overview}Goal: {goal}"
PERIOD = " {name} is {first} to {last}."
DROPPED = "\n(Steps 1 to {dropped} were dropped to make room.)"
REMINDER = "\nThe goal: {goal}"
REPEATED = "\nYou already had this result. Do something else, or answer."
MANUAL = "\nHow to use {name}: {manual}"
CUT = "The reply was cut at the token limit, so nothing was done. Write less."

FILES = "Files: {files}\n"
MORE_FILES = "{shown}, and more in {folders}"
NO_FILES = "The workspace is empty.\n"
TABLES = "SQL tables:\n{tables}\n"
