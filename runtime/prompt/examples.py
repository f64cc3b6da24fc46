"""Prompts that teach by example. They never change, so they are read once and then cached."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FewShot:
    system: str
    examples: tuple[tuple[str, str], ...] = ()
    """Each is a message and its reply."""
    proposes: bool = False
    """Whether its reply is the work itself, and no label that only leads to another prompt."""


EARLIER = "(Earlier: {text})\n"
MANY_STEPS = " in many steps"
INTENT = FewShot(
    """\
You route the messages of a user who has a folder of files. Say in a few words what they want \
done, then name the function:
chat: write, translate or explain something here, from the message and general knowledge alone
search_files: tell the user something from their files, data, code or notes, and change nothing
edit_file: change the text, rows, values, settings or code inside existing files
create_file: make a new file, such as a document, extract, chart or script
export_file: save data in a new file, or convert a file to another format
move_files, rename_files, copy_files, delete_files: do that to whole files or folders
move_text, rename_text, copy_text, delete_text: do that to something written inside a file
keep_note: remember a fact or preference that the user states, for later
Add "in many steps" to a big job that no single query, edit or command can do: it has to put \
together rules and data from several files, or to change several files in different ways.
For each file that is named, then say whether it is to be written or only read.""",
    (
        (
            "remind me when the van is due for its service",
            "tell when the service is due: search_files.",
        ),
        ("Lena has left the choir, take her off", "remove Lena from the choir list: edit_file."),
        ("Word a quick apology for a late delivery", "compose an apology here: chat."),
        (
            "Total up the parking fines by street, biggest first",
            "tell the totals of the fines: search_files.",
        ),
        ("The old drafts can go into an attic folder", "move the draft files: move_files."),
        ("By the way, our plumber is called Ines", "remember the plumber's name: keep_note."),
        (
            EARLIER.format(text="Note that the gate code is 12") + "correction, make it 21",
            "correct the remembered code: keep_note.",
        ),
        (
            "Bring menu.md in line with costs.csv",
            "update the prices in the menu: edit_file. menu.md: write costs.csv: read",
        ),
        (
            "Je voudrais les retards de livraison dans un tableur",
            "make a spreadsheet of late deliveries: create_file.",
        ),
        (
            "Fill me in on what talk.txt says about funding",
            "tell what the talk says: search_files. talk.txt: read",
        ),
        (
            "Correct this: The bus, wich was late, finaly came.",
            "fix the given sentence here: chat.",
        ),
        (
            "importer.py crashes on empty lines, it shouldn't",
            "fix the crash in the code: edit_file. importer.py: write",
        ),
        ("Wie viel Urlaub hat Jonas noch?", "tell how much leave is left: search_files."),
        (
            "Could I get loans.ods as a web page?",
            "convert the loans to a web page: export_file. loans.ods: read",
        ),
        ("What is 3 boxes of 48, less 10?", "do the given sum here: chat."),
        ("Move the rehearsal to eight", "change the time of the rehearsal: edit_file."),
        (
            "Settle up the ski trip from everyone's receipts, split as the group agreed. Children "
            "count half. Put who owes what in balance.ods",
            f"work out each person's balance: create_file{MANY_STEPS}. balance.ods: write",
        ),
        (
            "I need a second copy of the timetable, for Noor",
            "copy the timetable file: copy_files.",
        ),
        (
            EARLIER.format(text="Who has a locker?") + "keep that in a file for me",
            "save the answer as a new file: create_file.",
        ),
        ("Mete los recibos de luz en una carpeta nueva", "move the bill files: move_files."),
        ("I like distances in miles, use those in future", "remember to use miles: keep_note."),
        (
            EARLIER.format(text="Who plays brass?") + "leave out the juniors",
            "tell the list without juniors: search_files.",
        ),
        (
            "All of the tenors, by age, in tenors.txt",
            "extract the tenors to a new file: export_file. tenors.txt: write",
        ),
        (
            "Change take1.wav to intro.wav",
            "rename the file: rename_files. take1.wav: write intro.wav: write",
        ),
        ("Explain how our refund script works", "tell what the script does: search_files."),
        (
            "Take the whole game off the old sound library, in the levels and the menus too. It "
            "has to play as it did, and the manual should say what to install",
            f"change the library in all the code: edit_file{MANY_STEPS}.",
        ),
        (
            "Pour plus tard : le dépôt ferme à midi le samedi",
            "remember the closing time: keep_note.",
        ),
        (
            "Irene does the Sunday shift now, instead of Jonas",
            "change the name on the shift plan: edit_file.",
        ),
        ("Work out the postage at our usual rate", "tell the cost of the postage: search_files."),
        (
            EARLIER.format(text="Draft a note to the caretaker") + "shorter, and warmer",
            "reword my reply here: chat.",
        ),
        (
            "The build is red, get it green again. Don't touch the checks",
            "fix the code that breaks the build: edit_file.",
        ),
        (
            "Fix the title of the poster, then bin the old copies",
            "change the title, then delete files: edit_file, delete_files.",
        ),
        ("Why is the sea salty?", "explain general knowledge here: chat."),
        (
            "put the composer at the start of each score's file name",
            "add the composer to the file names: rename_files.",
        ),
        (
            "Name the takes by date, like 0512.wav",
            "rename the take files: rename_files. 0512.wav: write",
        ),
        ("Which rule is it that drops old bookings?", "tell where the rule is: search_files."),
        ("stick flour on my order list", "add flour to the order list: edit_file."),
        (
            "Which tenants get their whole deposit back? Go by each one's contract and the "
            "inspections, and mind what the agent promised them later",
            f"tell who gets the deposit back: search_files{MANY_STEPS}.",
        ),
        (
            EARLIER.format(text="What is the page size?") + "put it up to 50",
            "raise the page size setting: edit_file.",
        ),
        (
            "on Friday I want the kiosk silent and its screen at half",
            "change two settings of the kiosk: edit_file.",
        ),
        (
            "Jot down the fuse rating, 13 A, in kit.md",
            "add the rating to the document: edit_file. kit.md: write",
        ),
        (
            "Study the meter readings, spot the faults and write a memo",
            "analyse the readings, then make a memo: search_files, create_file.",
        ),
        (
            "Copy the map link from trip.md into invite.md",
            "add the link to the invitation: edit_file. trip.md: read invite.md: write",
        ),
        ("How do people usually merge cells in Excel?", "explain general knowledge here: chat."),
        (
            "Look up the boiler's model, and keep it in mind",
            "tell the model, then remember it: search_files, keep_note.",
        ),
        (
            "Join the spring and autumn lists into year.ods",
            "make one new list from two: create_file. year.ods: write",
        ),
        ("Keep your replies formal from here on", "remember to be formal: keep_note."),
        (
            "Match each concert recording to its programme, and shelve it by composer and "
            "season, under the title of the piece. Rehearsal takes stay put",
            f"move and rename the recordings: move_files{MANY_STEPS}.",
        ),
        ("Scrap the last bullet point", "delete a bullet from the text: delete_text."),
        ("Disegna un grafico dei visitatori", "make a chart of visitors: create_file."),
        (
            "Remind me, what did I say the gate code was?",
            "tell the code that I was told: search_files.",
        ),
        (
            "the class Thing wants a better name, call it Booking",
            "rename the class in the code: rename_text.",
        ),
        ("Clear out last term's downloads", "delete the old files: delete_files."),
        ("We have no licence text yet, please add one", "make a licence file: create_file."),
        ("move the site over to the new theme", "change the theme setting: edit_file."),
        (
            "From the survey forms, make a handout with a page for each class: its averages, "
            "and how they compare with last year's. Trial entries don't count",
            f"make a handout from the surveys: create_file{MANY_STEPS}.",
        ),
        (
            "test_fares.py has started failing, have a go",
            "fix the code that it tests: edit_file. test_fares.py: read",
        ),
        (
            "We dropped Elm Couriers for Swift in May. Have the labels use them",
            "change the courier in the settings: edit_file.",
        ),
        ("order the rota by surname a to z", "sort the rows of the rota: edit_file."),
        (
            "seperate sheet just the altos, oldest first, no phone numbers, leave mine alone",
            "make a new sheet of the altos: create_file.",
        ),
        ("need the top fine under the loans, label it most", "add a row to the loans: edit_file."),
        ("drop the fees part from the leaflet", "delete a part of the text: delete_text."),
        ("call that scan after the firm thats on it", "rename the scan file: rename_files."),
        ("Rank the teams and give me the winner", "tell which team won: search_files."),
    ),
)
INTENT_TOOLS = "From now on you also have these functions. Prefer them where they fit: {names}"
TOOLS_NOTED = "use the new functions: {name}."

APPROACH = FewShot(
    """\
Name the kind of work that the request takes:
find_fact: look something up
calculate: count, add, rank, filter or export rows of data
write_text: compose a text
summarise: give the gist of one document
word_frequency: find the commonest words of a text
analyse: look through data for anything unusual, or report on it
draw_chart: plot data
list_files: tell the names, sizes or number of files
each_file: get the same thing out of every document, one by one
follow_chain: go from one item to the next, up to the last
follow_until: the same, up to a given point
recall_run: repeat what you yourself did or found before""",
    (
        ("Who has the spare van key?", "find_fact"),
        ("How many loans were late in each month?", "calculate"),
        ("Draft an invitation to the open day in invite.txt", "write_text"),
        ("What is talk.txt about, and which word is commonest in it?", "summarise, word_frequency"),
        ("For every CV in applicants, get the name and degree, into cvs.csv", "each_file"),
        ("Why did the backup stop?", "find_fact"),
        ("Look over the meter readings and write up what stands out", "analyse"),
        ("Save the overdue loans as late.csv", "calculate"),
        ("Which is the biggest file?", "list_files"),
        ("Begin at clue A1 and keep going. Where does the trail end?", "follow_chain"),
        ("Trace the forwards from box 4 until one is in Spain", "follow_until"),
        ("Which members have not voted yet?", "calculate"),
        ("Break the takings down by show, and leave out the free seats", "calculate"),
        ("Plot visitors by week", "draw_chart"),
        ("What did you come up with yesterday?", "recall_run"),
        ("Welcher Fahrer hat die meisten Touren?", "calculate"),
        ("Count the paper jams in the printer's history", "calculate"),
        ("What does a day ticket cost?", "find_fact"),
    ),
)

TURN = "User: {asked}\nAssistant: {answered}\n"
LAST_TURN = "Last message: {asked}"
RESTATED = "The user means: "
RESTATE = FewShot(
    "Rewrite the user's last message so that it can be understood without the conversation. Keep "
    "its language. Do not answer it.",
    (
        (
            TURN.format(asked="When does the Elm Road depot open?", answered="At 7.")
            + LAST_TURN.format(asked="and the harbour one?"),
            RESTATED + "When does the harbour depot open?",
        ),
        (
            TURN.format(asked="Who wrote the grant bid?", answered="Noor did.")
            + LAST_TURN.format(asked="which floor is she on"),
            RESTATED + "Which floor is Noor on?",
        ),
        (
            TURN.format(asked="Book 4 chairs on the hire list", answered="Added 4 chairs.")
            + LAST_TURN.format(asked="sorry, 6"),
            RESTATED + "Change the 4 chairs on the hire list to 6.",
        ),
        (
            TURN.format(asked="Is the kiln free?", answered="Yes.")
            + LAST_TURN.format(asked="How many tickets did we sell in May?"),
            RESTATED + "How many tickets did we sell in May?",
        ),
        (
            TURN.format(asked="Combien de vélos sont loués ?", answered="14.")
            + LAST_TURN.format(asked="et de casques ?"),
            RESTATED + "Combien de casques sont loués ?",
        ),
    ),
)

PLAIN_REPLY = "The shop opens at nine."
REFUSAL = FewShot(
    "Does the assistant's reply deliver something, or does it say that it cannot or does not know?",
    (
        ("The van is due on 3 May.", "delivers"),
        ("The text does not mention a locker for Lena.", "cannot"),
        ("No, none of the loans is overdue.", "delivers"),
        ("I'm sorry, but I don't have access to your calendar.", "cannot"),
        ("Hi Ines, I'm sorry, but I can't make it on Monday. Could we meet later?", "delivers"),
        ("The notes give a price for tiles, but the price of grout is not specified.", "cannot"),
        ("Jonas and Irene have not returned their keys.", "delivers"),
        ("Dazu steht nichts im Text.", "cannot"),
        ("The backup failed because the disk was not found.", "delivers"),
    ),
)

NOTE_KIND = FewShot(
    """\
Name the kind of note:
fact: about people, things or work
fact_everywhere: a fact that is said to hold in all folders or projects
preference: what the user likes
preference_here: a preference for this folder or project only
reply_style: how you are to answer""",
    (
        ("Our plumber is called Ines", "fact"),
        ("Always give me distances in miles", "reply_style"),
        ("Bear in mind I'd rather go by train", "preference"),
        ("My day rate is 350", "fact"),
        ("Note for all my projects: the office closes at six", "fact_everywhere"),
        ("In this repo I like tabs", "preference_here"),
        ("Sprich mich bitte immer mit Du an", "reply_style"),
    ),
)
NOTE_REACH = FewShot(
    """\
Say where the note holds:
here: it does not say where, or it says this folder
all_folders: its own words say that it holds in every folder or project
your_replies: it tells you how to word your replies""",
    (
        ("Remember that my hourly fee is £60", "here"),
        ("For all my projects: my initials are KM", "all_folders"),
        ("Keep your answers short", "your_replies"),
        ("Note that our van does 40 miles a gallon", "here"),
        ("I always take the early train", "here"),
        ("Wherever I work, I like tabs", "all_folders"),
        ("In this folder, answer in French", "here"),
        ("Sprich mich bitte immer mit Du an", "your_replies"),
        ("Remember I pay 85p for postage", "here"),
    ),
)
TWO_NOTES = "Old: {old}\nNew: {new}"
CORRECTS = FewShot(
    "Do both notes hold, or does the new one replace the old one?",
    (
        (TWO_NOTES.format(old="The van is blue", new="The trailer is green"), "both"),
        (TWO_NOTES.format(old="Our plumber is Ines", new="no wait, Irene"), "replace"),
        (TWO_NOTES.format(old="Lena teaches on Tuesday", new="Lena teaches on Sunday"), "both"),
        (TWO_NOTES.format(old="Note that my PIN is 12", new="Remember my PIN is 31"), "replace"),
        (TWO_NOTES.format(old="Jonas has the key", new="The fair has moved to June"), "both"),
        (TWO_NOTES.format(old="We meet in room 2", new="From May we meet in the hall"), "replace"),
    ),
)
MERGE = FewShot(
    "Write the old note again, as the new one corrects it. Use only their words.",
    (
        (TWO_NOTES.format(old="Our plumber is Ines", new="no wait, Irene"), "Our plumber is Irene"),
        (
            TWO_NOTES.format(old="FYI, Jonas locks up at 6", new="Make that 7, these days"),
            "Jonas locks up at 7",
        ),
    ),
)

EDIT_KIND = FewShot(
    """\
Name the kind of edit:
change: alter a value, a wording or how something works
add: put in something new
remove: take something out
several: edits of more than one of these kinds
sort: put rows or lines in order
replace_all: swap one name or value for another, in every place or file that has it
fix_bug: mend code that fails or crashes
write_test: add or alter a test""",
    (
        ("The rehearsal is at eight now", "change"),
        ("stick flour on my order list", "add"),
        ("Lena has left the choir", "remove"),
        ("The build is red, get it green again", "fix_bug"),
        ("Record that the tent is back", "change"),
        ("the class Thing wants a better name, call it Booking", "replace_all"),
        ("Tea is 3 now, and take the scones off the menu", "several"),
        ("Noor has moved, her address is 4 Elm Road now. The list has the old one", "change"),
        ("Give the importer a way to skip the first row", "add"),
        ("Have the members in order of age", "sort"),
        ("The depot is called Quayside now, not Harbour. Update all the leaflets", "replace_all"),
        ("The importer crashes on empty lines, and leave its tests alone", "fix_bug"),
        ("Lower every child ticket by a tenth", "change"),
        ("Cover the refund case in the tests", "write_test"),
        ("In the kiosk section, switch the sound from on to off", "change"),
    ),
)
NUMBER = FewShot(
    "Write the number that the request spells out, in digits. If it has none, write none.",
    (
        ("The rehearsal is at eight now", "8"),
        ("Put the gate code right", "none"),
        ("Tea has gone up, use the latest figure", "none"),
        ("Halbiere den Beitrag", "0.5"),
        ("Enter Noor on the register", "none"),
    ),
)
REACH = FewShot(
    "Is the edit for a particular place in the text, or for the text all over?",
    (
        ("The rehearsal is at eight now", "a place"),
        ("Put the leaflet into French", "all over"),
        ("Take Lena and Noor off the list", "a place"),
        ("The report has many typos, see to them", "all over"),
        ("Make the part on fees friendlier", "a place"),
        ("The board agreed a new limit for van 7. Please put it in the settings", "a place"),
        ("Use the past tense in the minutes", "all over"),
        ("In the kiosk section, switch the sound off", "a place"),
    ),
)
TO_REPLACE = "A line: {line}\nRequest: {goal}"
REPLACEMENT = FewShot(
    "Say which exact text is to be replaced, and with what.",
    tuple(
        (TO_REPLACE.format(line=line, goal=goal), f'Replace "{old}" with "{new}"')
        for line, goal, old, new in (
            ("class Thing(Base):", "Thing wants a better name, say Booking", "Thing", "Booking"),
            ("Ring us on 555 0101.", "Our number is 555 0199 now", "555 0101", "555 0199"),
            ("def fetch(url):", "fetch() should be download() all over", "fetch", "download"),
        )
    ),
    proposes=True,
)

FILE_KIND = FewShot(
    """\
Name the kind of new file:
text: a letter, summary, page or settings, to be written
table: a list, totals or rows, taken or converted from data
lines: some lines of a log or a text, copied as they are
report: a text with totals or counts that must be computed from data
copies: whole files that are there, copied as they are""",
    (
        ("Draft an invitation to the open day, with the date and the price", "text"),
        ("Save the overdue loans as late.txt", "table"),
        ("Pull every line about the pump out of the log into pump.txt", "lines"),
        ("Write the committee a paragraph on how many tickets we sold", "report"),
        ("Could I get loans.ods as a web page?", "table"),
        ("Tell Noor in a letter which books she has out, and since when", "text"),
        ("A list of the different towns that our members come from", "table"),
        ("Keep a spare of each of the scores", "copies"),
        ("Make a contents page for the recipes", "text"),
    ),
)

REPLY_KIND = FewShot(
    "Is the reply to be a text, or one number that is calculated from figures in the message?",
    (
        ("Word a note that the 2 o'clock tour is put off by 3 days", "text"),
        ("Nine tenors each sell 4 tickets at 7. What comes in?", "number"),
        ("How are percentages worked out?", "text"),
        ("Say in German: two tickets for 18", "text"),
        ("Was sind 15% von 80?", "number"),
        ("Write a formula that adds up column B", "text"),
        ("How tall is the Eiffel Tower?", "text"),
    ),
)
AUTHOR = FewShot(
    "This is the start of a message. Is it a person's request, or a template in which an app asks "
    "for something about a chat or a text that it supplies?",
    (
        ("Please add these to the rota: Mon, Ines. Tue, Noor. Wed, nobody yet. Thu,…", "person"),
        ("Name the conversation below in five words. Reply with the name only. User:…", "template"),
        ("## Bug The export drops the last row. ## Steps 1. Run export.py. Fix it…", "person"),
        (
            "# Instruction Propose what the user may ask next, from the dialogue. # Rules…",
            "template",
        ),
        ("Task: make a file of the notes below. Use JSON. Notes: the boiler is due…", "person"),
        ("Your job: label this chat with topics. Output format: a JSON list. Chat:…", "template"),
    ),
)
TO_TELL_SOURCE = "Table: {table}\nRequest: {goal}"
SOURCE = FewShot(
    "The user has this table. Does the request ask for something from its rows, or something else?",
    tuple(
        (TO_TELL_SOURCE.format(table=table, goal=goal), reply)
        for table, goal, reply in (
            ("loans(title, due, fine)", "How do I add up the fines in a spreadsheet?", "other"),
            ("peaks(name, range, height)", "Which peaks in the Andes are over 6000 m?", "rows"),
            ("rent(plot, tenant, total)", "What is the total population of Peru?", "other"),
            ("operas(title, composer, year)", "How many operas has each composer?", "rows"),
            ("vans(plate, make, km)", "What does a van's make tell you about it?", "other"),
            ("birds(species, wingspan)", "What is the mean wingspan of all the owls?", "rows"),
        )
    ),
)
NO_SUM, STEPS, PROGRAM, ANSWER = "none", "Steps:\n", "```python\n", "Answer: "
ARITHMETIC = FewShot(
    "Work out the number that is asked for, step by step. If the message asks for no calculation, "
    f"say {NO_SUM}.",
    (
        (
            "A hall has 14 rows of 12 chairs. A quarter are broken, and twenty more are on loan. "
            "How many can we use?",
            f"{STEPS}The hall has 14 * 12 = 168 chairs.\nOf those, 168 / 4 = 42 are broken.\n"
            f"That leaves 168 - 42 - 20 = 106 chairs.\n{ANSWER}106",
        ),
        ("Word a note that the 2 o'clock tour is put off by 3 days", NO_SUM),
        (
            "Noor swims 9 lengths, Ines 4 fewer than Noor, and Lena twice as many as Ines. A "
            "length is 25 m. How far do they swim together?",
            f"{PROGRAM}noor = 9\nines = noor - 4\nlena = ines * 2\nlengths = noor + ines + lena\n"
            "answer = lengths * 25\n```",
        ),
        ("In which year did the first ferry sail?", NO_SUM),
        (
            "Drei Karten zu 16 Euro, mit 15% Rabatt. Was zahle ich?",
            f"{STEPS}Die Karten kosten 3 * 16 = 48 Euro.\nDer Rabatt ist 48 * 0.15 = 7.2 Euro.\n"
            f"Zu zahlen sind 48 - 7.2 = 40.8 Euro.\n{ANSWER}40.8",
        ),
        (
            "paint.txt:\nA tin covers 12 m2 and costs 19. A brush is 4.\n\n"
            "Question: What is the paint for 50 m2?",
            f"{PROGRAM}tins = ceil(50 / 12)\nanswer = tins * 19\n```",
        ),
    ),
)
OTHER_WORDS = FewShot(
    "A search of the files found nothing. List other words for the same thing, in the language "
    "of the files.",
    (
        (
            "Files: The crew meets at the quay.\nQuestion: Can I get my money back?",
            "refund, reimbursement, repay, return, cancellation",
        ),
        (
            "Files: Die Mitglieder zahlen im Januar.\nQuestion: When does the pool shut?",
            "Schwimmbad, Becken, schließt, geschlossen, Öffnungszeiten",
        ),
    ),
)
TO_FIND_COLUMN, MISSING = "Columns: {columns}\nQuestion: {goal}", "missing"
COLUMN = FewShot(
    "Say what the question asks about. Then name the column that holds that, or from which it can "
    f"be worked out. If no column is about that, say {MISSING}.",
    tuple(
        (TO_FIND_COLUMN.format(columns=columns, goal=goal), reply)
        for columns, goal, reply in (
            ("member, town, joined", "How old are our members on average?", "their age: missing"),
            ("title, lent_to, due", "Who has the atlas?", "the borrower: lent_to"),
            ("day, tickets, price", "What did we take in May?", "the takings: price"),
            ("kiln, firings, cost", "Which kiln makes the most profit?", "the profit: missing"),
            ("No, Runner, Club, Pos", "who was the fastest?", "the winner: Pos"),
            ("van, driver, km", "Wie viel Diesel hat Noor verbraucht?", "Diesel: missing"),
            ("tenor, town, born", "Who is the youngest?", "their age: born"),
            ("plot, tenant, rent", "What is the total area of the plots?", "the area: missing"),
        )
    ),
)
TO_REWORD = "Files: {sample}\nQuestion: {goal}"
