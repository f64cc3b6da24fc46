"""Every word that the runtime says to a model. Each token costs the user about 35 ms."""

SYSTEM = """\
Reach the user's goal with these tools. Never guess: take facts from their results.

{tools}

Reply with one of:
{{"calls": [{{"name": TOOL, "arguments": {{...}}}}{more}]}}{several}
{{"answer": {answer}}} once you know it
{{"ask_user": TEXT}} if the goal is unclear
{{"give_up": TEXT}} if no tool or file has what is needed"""

SYSTEM_WITHOUT_TOOLS = """\
Reply with one of:
{{"answer": {answer}}}
{{"ask_user": TEXT}} if the goal is unclear
{{"give_up": TEXT}} if it is impossible"""

SEVERAL = {"more": ", ...", "several": " with a separate call for each item asked about"}
INSTRUCTIONS = "\n\nInstructions: "
OTHER_TOOLS = "Other tools: {names}"
OPENING = "{today}{overview}{notes}Goal: {goal}"
TODAY = "Today is {today}.{periods}\n"
PERIOD = " {name} is {first} to {last}."
FILES = "Files: {files}\n"
MORE_FILES = "{shown}, and more in {folders}"
NO_FILES = "The workspace is empty.\n"
TABLES = "SQL tables:\n{tables}\n"

RESULT = "Result of {name}:\n{text}"
ERROR = "Error ({code}): {message}"
USER_SAYS = "The user says: {reply}"
TRY_AGAIN = "\nThe user has seen to it. Try again."
CLARIFIED = "{goal}\n{answer}"
EARLIER = "\n\nSteps up to {dropped}, in short (search_history(query) finds more):\n{summary}"
FOUND = "\n\nFound earlier: {found}"
PROGRESS = "\nSteps done: {steps}."
REMINDER = "\n\nGoal: {goal}"
REPEATED = "\nYou already had this result. Do something else, or answer."
MANUAL = "\nHow to use {name}: {manual}"
CUT = "The reply was cut at the token limit, so nothing was done. Write less."

UNSUPPORTED = "No result shows {claims}. Look it up or compute it with a tool, or give up."
NO_ROWS = "No rows matched, so there is no such figure. Try another query, or give up."
NOT_ADDED = "max() is the largest single row. For a total, use sum()."
NOT_DONE = "No tool has changed {what} yet. Do it with a tool, or give up."
TOO_SOON = "You have not looked for it yet. Search for one name or word."
NOT_GIVEN = "Nobody gave you {claims}. Look it up with a tool, or ask the user."
WHAT = "What exactly should I change, and in which file?"
WHICH = "Which file do you mean: {names}?"
REQUIRED = "Call {names} before you answer."
GENERAL = """\
Question: {goal}

Is this general knowledge, or is it about the asker's own private matters?"""

FITS = """\
A function does only this: {tools}
A user asks: {goal}

Does the function give what the user asks for?"""
FITS_SEVERAL = """\
Some functions do only this:
{tools}
A user asks: {goal}

Can one of the functions help with what the user asks for?"""
FITS_TABLES = """\
A database has only this: {tables}
A user asks: {goal}

Is the question about this data?"""

READING = """\
Question: {question}
The user replies: {answer}

Which does the user choose?"""

SQL_SYSTEM = "You write SQL."
SQL = "{tables}\n\n{today}{notes}Write a PostgreSQL query for this question: {goal}"
SQL_ABSENT = "\nUse NOT IN for what is absent from a table."
SQL_COMPARE = "\nUse one SELECT with GROUP BY {column}."
SQL_AGAIN = "That failed: {error}\nWrite a simpler query."

READ_SYSTEM = "Answer from the given text only, in a sentence or two. If it does not say, say so."
READ = "{sources}\n\n{today}Question: {goal}{wishes}"
QUERIED = "{sql}\nResult:\n{rows}"

NOTES = "Notes:\n{notes}\n"
TURN = "Earlier the user said: {asked} You replied: {answered}"
INPUT = "Input:\n{text}\n"
REMEMBERED = "Remembered: {text}"
NO_MEMORY = "Nothing was remembered, as this run has no memory."
RUN_SUMMARY = "Asked: {goal} Answered: {answer}"
PART_RESULT = "{task} Result: {answer}"

PLAN_SYSTEM = """\
Split the user's goal into as few numbered parts as it needs. "do" is an order that names its \
files. "needs" lists the parts whose results it uses."""
REPLAN = """\
Goal: {task}
That failed: {reason}
Is there another way to reach the same goal?"""
COLUMNS_SYSTEM = """\
The user wants a table with a row for each file. Give only the columns that they ask for. A type \
is "text", "number", "yes/no", "date", or a list of the choices that they name."""
