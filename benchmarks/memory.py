"""Search among many notes, beside plain Chroma with the same vectors.

python -m benchmarks.memory FOLDER [NOTES]

The notes are kept in FOLDER, so a second run only searches. Each is one of 25 model-written facts
about an invented firm. A query names the firm and asks in other words, or gives only an id.
"""

import sys
import time
from pathlib import Path
from random import Random
from statistics import median, quantiles

from onbelay import Memory, Note
from onbelay.memory import chroma
from onbelay.runtime.recall.embedders import embed

FACTS = [
    ("{} paid its invoice three weeks late", "was {} slow to settle the bill"),
    ("{} moved its head office to the coast", "where has {} relocated"),
    ("{} complained that the boxes arrived crushed", "damaged packaging at {}"),
    ("{} asked for a discount on large orders", "does {} want a lower price for bulk"),
    ("{} hired a new finance director", "who is the CFO that joined {}"),
    ("{} cancelled its subscription", "did {} end their plan with us"),
    ("{} only accepts deliveries before noon", "what time can we drop goods at {}"),
    ("{} was bought by a competitor", "takeover of {}"),
    ("{} reported a leak in its warehouse roof", "water getting into the {} depot"),
    ("{} wants all letters in German", "which language do we write to {} in"),
    ("{} lost the password to its account", "{} cannot log in"),
    ("{} is closed for the whole of August", "summer shutdown at {}"),
    ("{} returned two faulty printers", "broken equipment sent back by {}"),
    ("{} signed a five year contract", "how long is our agreement with {}"),
    ("{} failed its safety inspection", "did {} pass the audit"),
    ("{} sponsors the local football club", "which sports team does {} support"),
    ("{} changed its bank details", "new IBAN for {}"),
    ("{} needs vegetarian meals at events", "dietary requirements of {}"),
    ("{} laid off a third of its staff", "redundancies at {}"),
    ("{} threatened to sue over the delay", "legal action from {}"),
    ("{} won an award for its design", "what prize did {} get"),
    ("{} switched its vans to electric", "does {} drive battery vehicles"),
    ("{} suffered a ransomware attack", "was {} hacked"),
    ("{} opened a shop in Tokyo", "expansion of {} into Japan"),
    ("{} has no parking for visitors", "where do I leave the car at {}"),
]
QUERIES = 200


def made(count):
    chance, firms = Random(0), set()
    while len(firms) * len(FACTS) < count:
        syllables = (chance.choice("bdfgklmnprstvz") + chance.choice("aeiou") for _ in range(3))
        firms.add("".join(syllables).capitalize() + chance.choice("nrsx"))
    pairs = [(firm, *fact) for firm in sorted(firms) for fact in FACTS][:count]
    ids = [f"CS-{number}" for number in chance.sample(range(100_000, 999_999), count)]
    return [
        (f"{fact.format(firm)} (case {case}).", asked.format(firm), f"what is {case} about")
        for (firm, fact, asked), case in zip(pairs, ids, strict=True)
    ]


def measure(name, search, sample):
    search("warm")
    for label, column in (("paraphrases", 1), ("ids", 2)):
        right, times = 0, []
        for row in sample:
            started = time.perf_counter()
            right += row[0] in search(row[column])
            times.append(1000 * (time.perf_counter() - started))
        print(
            f"{name}, {label}: {right / len(sample):.1%} in the first five; median "
            f"{median(times):.0f} ms, 95th percentile {quantiles(times, n=20)[-1]:.0f} ms"
        )


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    rows = made(int(sys.argv[2]) if sys.argv[2:] else 100_000)
    folder, sample = Path(sys.argv[1]), Random(1).sample(rows, QUERIES)
    with Memory(folder) as memory:
        started, have = time.perf_counter(), {note.text for note in memory.notes()}
        new = memory.put(Note(text=text) for text, _, _ in rows if text not in have)
        print(f"{len(rows)} notes, of which {new} added in {time.perf_counter() - started:.0f} s")
        measure("onbelay", lambda query: [hit.text for hit in memory.search(query)], sample)

        # Our own collection, asked as any program would ask it.
        with chroma.library().PersistentClient(
            memory.folder / "chroma", chroma.settings()
        ) as client:
            collection, store = chroma.collection(client, "notes"), memory._store

            def plain(query):
                keys = collection.query(embed("minilm", [query]), n_results=5)["ids"][0]
                return [found.text for found in store.fetch(keys)]

            measure("plain Chroma", plain, sample)


if __name__ == "__main__":
    main()
