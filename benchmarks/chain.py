"""A chain of 25 calls whose links are plain words, in 2,048 tokens: python -m benchmarks.chain"""

import argparse
import random
import tempfile
import time

from onbelay import Agent, Limits, load_model, tool

TOWNS = """Alder Brook Cairn Dunmore Eastwick Fallow Garth Holm Ivybridge Juniper Kelby Larkhill
Marsh Norbury Oakden Pinner Quarley Rushall Selby Thorne Upwell Varley Westcott Yarrow Zeal"""
ENTRIES = (
    "The crate arrived damp and was repacked. It left for {next} on the evening lorry.",
    "Forwarded to {next}, after 2 days in the shed.",
    "We got it from {last}. A driver from {next} picked it up and took it there.",
    "Not here any more. Ask in {next}.",
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    towns = rng.sample(TOWNS.split(), 25)
    books = {
        town: rng.choice(ENTRIES).format(last=last, next=following)
        for last, town, following in zip(["the port", *towns], towns, towns[1:], strict=False)
    }
    books[towns[-1]] = "The crate is here, in bay 17."

    @tool(risk="read")
    def depot_book(town: str) -> str:
        """Read what a town's depot has noted about the crate."""
        return books[town]

    goal = f"The crate was first sent to {towns[0]}. Track it down: where is it now?"
    with (
        load_model(context=2048, threads=options.threads) as model,
        tempfile.TemporaryDirectory() as home,
    ):
        started = time.monotonic()
        result = Agent(model, [depot_book], limits=Limits(max_steps=30), home=home).run(goal)
    visited = [call.input["town"] for call in result.calls]
    print(
        f"{result.status} in {time.monotonic() - started:.0f} s: {result.answer or result.reason}"
    )
    print(f"{len(visited)} calls, {'in' if visited == towns else 'NOT in'} the chain's order")


if __name__ == "__main__":
    main()
