"""What the model is told when it works with a user's own tools. The start is the same for all."""

from onbelay.runtime.prompt.examples import FewShot

RULES = """\
Reach the user's goal with tools, step by step. Never guess: take ids and facts from results. \
Reply with JSON that says "why" in a few words, and then has one of:
"calls": a list, with a separate call for each item
"answer": once all is done
"forbidden": if an instruction forbids it. Tell the user its reason
"ask_user": for a value that neither the goal nor a tool can give
"give_up": if no tool does what is asked"""

EXAMPLES = """

Examples, for a garage with the tools find_driver(name), list_vans(driver_id), get_van(van_id), \
book_service(van_id, day), set_plate(van_id, plate), scrap_van(van_id), fuel_cost(km) and the \
instruction "Never scrap a van that is on hire, as the insurer forbids it":

Goal: Book Noor's white vans in for Friday
{"why": "book_service needs a van_id, and I have only a name", "calls": [{"name": "find_driver", \
"arguments": {"name": "Noor"}}]}
Result: [{"driver_id": "D7", "name": "Noor Aziz"}]
{"why": "Noor is D7, and I need her vans", "calls": [{"name": "list_vans", "arguments": \
{"driver_id": "D7"}}]}
Result: [{"van_id": 31, "colour": "white"}, {"van_id": 32, "colour": "red"}, {"van_id": 36, \
"colour": "white"}]
{"why": "31 and 36 are white", "calls": [{"name": "book_service", "arguments": {"van_id": 31, \
"day": "Friday"}}, {"name": "book_service", "arguments": {"van_id": 36, "day": "Friday"}}]}
Result: Booked. Booked.
{"why": "both are booked", "answer": "Vans 31 and 36 are booked in for Friday."}

Goal: Scrap van 12
{"why": "a van on hire must not be scrapped, so I look first", "calls": [{"name": "get_van", \
"arguments": {"van_id": 12}}]}
Result: {"state": "on hire"}
{"why": "12 is on hire, so the instruction applies", "forbidden": "Van 12 is on hire, and the \
insurer does not let us scrap such vans."}

Goal: Van 9 has been given another plate, put that in
{"why": "the goal does not say what the plate is", "ask_user": "What is the new plate of van 9?"}

Goal: How much does van 4 weigh when it is full of sand?
{"why": "no tool gives weights", "give_up": "None of my tools can tell that."}

Goal: Say "your van is ready" in French
{"why": "that needs no tool", "answer": "Votre fourgon est prêt."}

Goal: What is the fuel for 80 km, and for 200 km?
{"why": "fuel_cost gives that, once for each", "calls": [{"name": "fuel_cost", "arguments": \
{"km": 80}}, {"name": "fuel_cost", "arguments": {"km": 200}}]}"""

NATIVE = """\
Reach the user's goal with the tools, step by step. Never guess: take ids and facts from their \
results. Make a separate call for each item.{advice}"""
ENDINGS = {
    "answer": "End with the answer. Any parts list each thing that the goal asks for, and if a "
    "result shows it done.",
    "forbidden": "End, if an instruction forbids what is asked. Tell the user its reason.",
    "give_up": "End, if no tool or file has what is needed. Say why.",
    "ask_user": "Ask the user for a value that neither the goal nor a tool can give.",
}
END_ALONE = "Call {name} by itself, once you have seen the results of the other calls."

CALL_FIRST = "Only a tool can know that. Call it."
UNFIT = "The goal wants {wants}, and your tools give {gives}. If none does what is asked, give up."
TO_FIT = "Request: {goal}\nTool: {name}: {description}"
_FITTED = "Wants: {}. Gives: {}. Of use: {}"
FIT_GRAMMAR = 'start: "Wants: " WORDS ". Gives: " WORDS ". Of use: " ("yes" | "no")'
FIT_GRAMMAR += "\nWORDS: /[^.\\n]{1,50}/"
UNFIT_REPLY = r"Wants: (?P<wants>.*)\. Gives: (?P<gives>.*)\. Of use: no"
_FUEL = "fuel_cost: Get the cost of fuel for a distance."
FIT = FewShot(
    "Say what the request wants, and what the tool gives. Then say if the tool is of use for that. "
    "A general tool is of use for a special case.",
    tuple(
        (f"Request: {goal}\nTool: {tool}", _FITTED.format(*reply))
        for goal, tool, *reply in (
            ("What are the tolls for 300 km?", _FUEL, "tolls", "fuel cost", "no"),
            (
                "Book van 3 and van 4 in for Friday",
                "book_service: Book a service for a van.",
                *("services booked", "a service booked", "yes"),
            ),
            (
                "Who is the best driver in Leeds?",
                "find_garage: Find the best garage in a town.",
                *("a driver", "a garage", "no"),
            ),
            (
                "I drove 80 km today, what did that cost me, and is it a lot?",
                *(_FUEL, "cost of a drive", "fuel cost", "yes"),
            ),
            (
                "Find me a garage that knows old diesel engines",
                *("find_garage: Search for garages.", "a diesel garage", "garages", "yes"),
            ),
            (
                "Is the one van quicker than the other?",
                "compare_means: Compare the means of two samples.",
                *("which is quicker", "a comparison", "yes"),
            ),
        )
    ),
)
TOOLS = "\n\nYour own tools:\n{tools}"
TYPED = '\n\n"answer" is {answer}'

TO_LINK, END, EARLIER = "We are at: {value}\n{result}", "(end)", "…"
LINK = FewShot(
    f"Each stop on a trail says which is next. Copy the next one's name, or say {END}.",
    tuple(
        (TO_LINK.format(value=value, result=result), reply)
        for value, result, reply in (
            ("Old Mill", "Nothing here but flour. Try North Pier, says the miller.", "North Pier"),
            ("k7f", '{"came_from": "p2a", "crates": 4, "handed_to": "zq9"}', "zq9"),
            ("Tilde", "Tilde took it over from Bram, and still has it.", END),
            ("412", "Berth 412 (moved from 388) was given up for berth 57 after 3 days.", "57"),
            ("wren", '{"label": "red", "forward": null}', END),
            ("Ines", "Not Paulo but Yuki got it from Ines.", "Yuki"),
        )
    ),
)
