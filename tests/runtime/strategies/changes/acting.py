"""Runs in a small folder, with a stand-in for the model."""

from onbelay import Agent
from tests.scripts import UNCHECKED, Actor, answer, contents, fill

FILES = {
    "choir.txt": "Ines\r\nJonas\r\nLena\r\nNoor\r\nIrene\r\n",
    "prices.csv": "item,price\nTea,2.50\nCake,4.00\n",
    "soup.txt": "Leeks and potatoes.\n",
}


def change(folder, goal, intent, history=(), options=(), dry_run=False, **replies):
    """Checked or not, a change applies. `options` may give other permissions."""
    fill(folder, FILES)
    model = Actor([answer("Done!")] * 2, intent=intent, **replies)
    agent = Agent(model, workspace=folder, **{"permissions": UNCHECKED, **dict(options)})
    return agent.run(goal, history=history, dry_run=dry_run), model, agent


def changed(folder, before=()):
    before, now = FILES | dict(before), contents(folder)
    return {name: data.decode() for name, data in now.items() if data.decode() != before.get(name)}
