"""The suite for one seed of data."""

from random import Random

from onbelay.runtime.evals.suite import (
    batches,
    chains,
    changes,
    desk,
    documents,
    judgement,
    memories,
    office_work,
    project_work,
    tables,
)
from onbelay.runtime.evals.suite.builders import clutter
from onbelay.runtime.evals.tasks import Task


def built_in(seed: int) -> list[Task]:
    """Of the everyday tasks, every third is in the test split: add new ones last, in threes."""
    tasks = []
    for module in (tables, documents, changes, desk, judgement):
        name = module.__name__.rpartition(".")[2]
        for index, task in enumerate(module.tasks(Random(f"{name} {seed}"))):
            tasks.append(task.model_copy(update={"split": "test" if index % 3 == 2 else "dev"}))
    for module, split in ((memories, "memory"), (batches, "batch"), (chains, "chain")):
        made = module.tasks(Random(f"{split} {seed}"))
        tasks += [task.model_copy(update={"split": split}) for task in made]
    for make in (*office_work.TASKS, *project_work.TASKS):
        task = make(chance := Random(f"{make.__name__} {seed}"))
        terms = {"split": "work", "max_steps": 40, "approve": True}
        tasks.append(task.model_copy(update=terms | {"files": clutter(chance) | task.files}))
    return tasks
