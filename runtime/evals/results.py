"""What an evaluation found, as it is stored, and the statistics over it."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import Literal

from pydantic import Field

from onbelay.tools.calling.calls import Record
from onbelay.tools.errors import SetupError

_Z = 1.96
_SIGNIFICANT = 0.05


class Setup(Record):
    """All that must be the same for a case to come out the same."""

    model: str
    sha256: str
    engine: str
    runtime: str
    """onbelay's version, and a hash of its source."""
    aids: tuple[str, ...]
    context: int | None = None
    escalate_to: str | None = None
    warm: bool = False
    effort: str = "normal"
    agent: str = ""
    """A hash of the agent file and its tool files."""


class Case(Record):
    setup: Setup
    task: str
    seed: int
    fingerprint: str
    """Of the task's goal, files and checks."""
    group: str
    """The split, or the category of BFCL."""
    kind: str
    goal: str
    failure: str | None
    detail: str
    intervention: bool
    steps: int
    tokens: int
    seconds: float
    run_id: str
    checked: bool = False
    answer: str = ""
    """Or the reason why there is none."""
    fields: dict[str, bool] = Field(default_factory=dict)
    peak_memory: int = 0
    """Of the process, in bytes. 0 for a served model, whose memory is the server's."""
    trace: str = ""
    """Kept for failures."""

    @property
    def key(self) -> tuple[str, int, str]:
        return self.task, self.seed, self.fingerprint


class Summary(Record):
    model: str
    group: str
    cases: int
    passed: int
    interval: tuple[float, float]
    steps: float
    tokens: float
    seconds: float
    intervention: float
    failures: dict[str, int]
    by_kind: dict[str, tuple[int, int]]
    checked: int = 0
    checked_but_wrong: int = 0
    fields: tuple[int, int] = (0, 0)
    """Of typed answers: those that were right, and all that were scored."""
    peak_memory: int = 0

    @classmethod
    def of(cls, cases: Sequence[Case]) -> "Summary":
        passed = Counter(case.kind for case in cases if case.failure is None)
        return cls(
            model=cases[0].setup.model,
            group=cases[0].group,
            cases=len(cases),
            passed=passed.total(),
            # Seeds of one task are not independent, so the interval counts each task once.
            interval=wilson(passed.total() / len(cases), len({case.task for case in cases})),
            steps=fmean(case.steps for case in cases),
            tokens=fmean(case.tokens for case in cases),
            seconds=fmean(case.seconds for case in cases),
            intervention=fmean(case.intervention for case in cases),
            failures=dict(Counter(case.failure for case in cases if case.failure).most_common()),
            by_kind={k: (passed[k], n) for k, n in sorted(Counter(c.kind for c in cases).items())},
            checked=sum(case.checked for case in cases),
            checked_but_wrong=sum(case.checked and case.failure is not None for case in cases),
            fields=(sum(sum(c.fields.values()) for c in cases), sum(len(c.fields) for c in cases)),
            peak_memory=max(case.peak_memory for case in cases),
        )

    @property
    def seconds_per_right(self) -> float:
        """The time spent on the wrong ones counts too."""
        return self.seconds * self.cases / self.passed if self.passed else math.inf

    @property
    def costs(self) -> tuple[str, str]:
        """The seconds for each right answer, and the peak memory."""
        seconds = f"{self.seconds_per_right:.1f}" if self.passed else "-"
        return seconds, f"{self.peak_memory / 1e9:.1f} GB" if self.peak_memory else "-"

    @property
    def fields_right(self) -> str:
        return "{}/{}".format(*self.fields) if self.fields[1] else "-"

    @property
    def trust(self) -> str:
        """The share that is checked, and the share of those that are wrong."""
        if not self.checked:
            return "none"
        wrong = self.checked_but_wrong / self.checked
        return (
            f"{self.checked}/{self.cases} {self.checked / self.cases:.0%}, of which wrong "
            f"{self.checked_but_wrong} {wrong:.0%} (up to {wilson(wrong, self.checked)[1]:.0%})"
        )


class Pair(Record):
    """Two sides on the same cases."""

    first: str
    second: str
    cases: int
    only_first: tuple[str, ...]
    only_second: tuple[str, ...]
    p_value: float
    """McNemar's exact test: how often equal sides would differ at least this much."""

    @classmethod
    def of(cls, names: tuple[str, str], first: Iterable[Case], second: Iterable[Case]) -> "Pair":
        left, right = ({c.key: c.failure is None for c in side} for side in (first, second))
        shared = [key for key in left if key in right]
        a, b = (
            tuple(f"{key[0]}#{key[1]}" for key in shared if one[key] and not other[key])
            for one, other in ((left, right), (right, left))
        )
        total = len(a) + len(b)
        tail = sum(math.comb(total, k) for k in range(min(len(a), len(b)) + 1)) / 2**total
        return cls(
            first=names[0],
            second=names[1],
            cases=len(shared),
            only_first=a,
            only_second=b,
            p_value=min(1.0, 2 * tail),
        )

    def __str__(self) -> str:
        return (
            f"On {self.cases} shared cases, only {self.first} finished {len(self.only_first)} and "
            f"only {self.second} finished {len(self.only_second)} (p = {self.p_value:.3f})."
        )


class Report(Record):
    format: Literal[1] = 1
    summaries: tuple[Summary, ...]
    pairs: tuple[Pair, ...]
    cases: tuple[Case, ...]

    @classmethod
    def of(cls, cases: Sequence[Case]) -> "Report":
        groups: dict[tuple[str, str], list[Case]] = defaultdict(list)
        for case in cases:
            groups[case.setup.model, case.group].append(case)
        models = _by_model(cases)
        pairs = [Pair.of((a, b), models[a], models[b]) for a, b in combinations(models, 2)]
        summaries = tuple(map(Summary.of, groups.values()))
        return cls(summaries=summaries, pairs=tuple(pairs), cases=tuple(cases))

    @classmethod
    def read(cls, path: Path) -> "Report":
        path = path / "results.json" if path.is_dir() else path
        try:
            return cls.model_validate_json(path.read_bytes())
        except OSError as error:
            raise SetupError(f"{path} cannot be read: {error.strerror}.") from None
        except ValueError:
            raise SetupError(f"{path} is not a results.json of this `onbelay eval`.") from None

    @property
    def models(self) -> list[str]:
        return list(_by_model(self.cases))

    @property
    def grid(self) -> list[list[Case]]:
        """A row for each task, with its case on each model."""
        rows = defaultdict(list)
        for case in self.cases:
            rows[case.key].append(case)
        return list(rows.values())

    @property
    def verdict(self) -> str:
        """One sentence. A lead that chance explains is not called one."""
        totals = [Summary.of(cases) for cases in _by_model(self.cases).values()]
        best, *others = sorted(totals, key=lambda one: (-one.passed, one.seconds_per_right))
        if not best.passed:
            return f"No case of the {best.cases} came out right."
        seconds, memory = best.costs
        said = f"{best.model} got {best.passed} of {best.cases} right"
        said += f", at {seconds} s for each right answer"
        said += f" and in {memory}" if best.peak_memory else ""
        if not others:
            return f"{said}."
        second = others[0]
        pair = next(p for p in self.pairs if {p.first, p.second} == {best.model, second.model})
        if pair.p_value < _SIGNIFICANT:
            return f"{said}, clearly more than the {second.passed} of {second.model}."
        return f"{said}, but these cases cannot tell it from {second.model} with {second.passed}."

    def against(self, saved: "Report") -> list[Pair]:
        """Each model against its saved self, or against the only saved model."""
        old, pairs = _by_model(saved.cases), []
        for model, cases in _by_model(self.cases).items():
            name = model if model in old or len(old) != 1 else next(iter(old))
            pairs.append(Pair.of((f"saved {name}", model), old.get(name, []), cases))
            if not pairs[-1].cases:
                raise SetupError(f"The saved result has none of these cases for {model}.")
        return pairs


def _by_model(cases: Iterable[Case]) -> dict[str, list[Case]]:
    models = defaultdict(list)
    for case in cases:
        models[case.setup.model].append(case)
    return dict(models)


def wilson(rate: float, count: int) -> tuple[float, float]:
    """The 95% interval around a rate."""
    centre, scale = rate + _Z**2 / (2 * count), 1 + _Z**2 / count
    reach = _Z * math.sqrt(rate * (1 - rate) / count + _Z**2 / (4 * count**2))
    return max(0.0, (centre - reach) / scale), min(1.0, (centre + reach) / scale)
