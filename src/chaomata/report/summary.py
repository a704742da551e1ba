"""What a study found, in the form that the page, the terminal and `--json` share."""

from collections import Counter
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any, NamedTuple

from chaomata.report.ranking import Ranking, rank
from chaomata.report.runs import Runs
from chaomata.report.verdicts import VERDICTS, Finding
from chaomata.studies.results import failures


class Assumption(NamedTuple):
    point: str
    choice: str
    changed: bool
    """Whether it differs from the default."""


TESTS = {
    "refuter": "the refuter found no wrong answer",
    "sample": "a sample of words was answered rightly, and nothing was verified",
    "curriculum": "enough training trials were answered rightly, and nothing was verified",
    "": "a test on drawn words was passed, and nothing was verified",  # Stored without the test's name.
}


def _solved_means(runs: Runs) -> str:
    runs = runs.finished
    tests = Counter(runs["solved_by"].tolist() if "solved_by" in runs.results else [""] * len(runs))
    meanings = [
        TESTS[test] + f" (for {count:,} of the runs)" * (len(tests) > 1) for test, count in tests.items()
    ]
    sentences = [f"Solved means that {'; or that '.join(meanings)}."] * bool(tests)
    if runs.has("verdict"):
        verdicts = Counter(filter(None, runs["verdict"].tolist())).most_common()
        sentences.append(f"Verdicts: {', '.join(f'{count:,} {name}' for name, count in verdicts)}.")
    return " ".join(sentences)


@dataclass(frozen=True, repr=False)
class Summary:
    name: str
    page: Path | None
    """The report, if one was written."""
    counts: dict[str, int]
    """Runs by status."""
    errors: dict[str, int]
    """Failed runs by message, commonest first."""
    solved_means: str
    """Which test the solved runs have passed."""
    rankings: list[Ranking]
    claims: list[Finding]
    """This and the rest are empty unless the study was run to test claims."""
    assumptions: list[Assumption]
    caveat: str

    @classmethod
    def of(cls, runs: Runs, page: Path | None) -> "Summary":
        errors = dict(failures(runs.results).most_common())
        return cls(
            runs.results.attrs["name"],
            page,
            runs.counts(),
            errors,
            _solved_means(runs),
            rank(runs),
            [],
            [],
            "",
        )

    @property
    def tally(self) -> str:
        """Such as "110 runs: 60 solved, 50 unsolved."."""
        parts = ", ".join(f"{count:,} {status}" for status, count in self.counts.items() if count)
        total = sum(self.counts.values())
        return f"{total:,} run{'s' * (total != 1)}: {parts}."

    @property
    def warning(self) -> str:
        if not self.counts["failed"] and not self.counts["pending"]:
            return ""
        return (
            "Failed and pending runs have no result, and are left out of every share, mean and median. "
            "Run the study again to complete them."
        )

    @property
    def verdict_tally(self) -> str:
        counts = Counter(finding.verdict for finding in self.claims)
        parts = ", ".join(f'{counts[verdict]} "{verdict}"' for verdict in VERDICTS)
        return f"Verdicts on {len(self.claims)} claims: {parts}."

    def __repr__(self) -> str:
        lines = [
            f"{self.name}: {self.tally} {self.solved_means}".strip(),
            *(ranking.headline for ranking in self.rankings[:5]),
        ]
        return "\n".join(
            [*lines, *[self.verdict_tally] * bool(self.claims), *[f"See {self.page}"] * bool(self.page)]
        )


def plain(value: Any) -> Any:
    """Nested records as dictionaries and lists, for JSON."""
    if isinstance(value, Path):
        return str(value)
    if is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    return list(map(plain, value)) if isinstance(value, list | tuple) else value
