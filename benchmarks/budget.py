"""The tokens that the result budget keeps out of the prompt, in a real run on the sales example.

python -m benchmarks.budget [MODEL]
"""

import shutil
import sys
import tempfile
from datetime import date
from pathlib import Path

from onbelay import Agent, load_model
from onbelay.tools.calling.results import Store, as_text

GOAL = "Analyse last month's sales, find the anomalies and write a report."
EXAMPLE = Path(__file__).parent.parent / "examples" / "sales"


def main() -> None:
    shown = whole = 0
    with load_model(*sys.argv[1:]) as model, tempfile.TemporaryDirectory() as folder:
        work, home = shutil.copytree(EXAMPLE, Path(folder, "work")), Path(folder, "home")
        events = list(Agent(model, None, work, home=home, today=date(2026, 12, 15)).stream(GOAL))
        store = Store(home / "runs" / events[0].run_id / "results")
        for outcome in (event.outcome for event in events if event.type == "call_finished"):
            result = outcome.result
            text = as_text(result.content) if result.status == "ok" else result.message
            shown += model.count(text)
            whole += model.count(store.fetch(outcome.stored_as) if outcome.stored_as else text)
    print(f"{events[-1].status}: {shown} of {whole} tokens shown, {1 - shown / whole:.0%} saved")


if __name__ == "__main__":
    main()
