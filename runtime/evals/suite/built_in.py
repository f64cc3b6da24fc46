"""The suite for one seed of data."""

from random import Random

from onbelay.runtime.evals.suite import changes, desk, documents, judgement, tables
from onbelay.runtime.evals.tasks import Task


def built_in(seed: int) -> list[Task]:
    """Every third task is in the test split. Add new ones at the end of a module, in threes."""
    tasks = []
    for module in (tables, documents, changes, desk, judgement):
        name = module.__name__.rpartition(".")[2]
        for index, task in enumerate(module.tasks(Random(f"{name} {seed}"))):
            tasks.append(task.model_copy(update={"split": "test" if index % 3 == 2 else "dev"}))
    return tasks
