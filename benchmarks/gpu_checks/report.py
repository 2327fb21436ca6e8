"""The table and the log. Both are on the disk after every row, in case the whole check is killed."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

HELD, MEASURED, NOT_APPLICABLE = "held", "measured", "does not apply"
FAILED, NOT_RUN, UNFINISHED = "**failed**", "**not run**", "**unfinished**"
_LONGEST_CELL = 400


class Row(NamedTuple):
    check: str
    outcome: str
    found: str


class Report:
    def __init__(self, folder: Path, parts: Sequence[str]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._table, self._log = folder / "table.md", folder / "log.txt"
        self._notes: list[str] = []
        self._rows: dict[str, dict[str, Row]] = {part: {} for part in parts}
        self._ending = "The check has not finished."
        self._log.write_text("")
        self._write()

    @property
    def rows(self) -> list[Row]:
        return [row for rows in self._rows.values() for row in rows.values()]

    @property
    def all_held(self) -> bool:
        return all(row.outcome in (HELD, MEASURED, NOT_APPLICABLE) for row in self.rows)

    def unfinished(self, part: str) -> list[str]:
        return [row.check for row in self._rows[part].values() if row.outcome == UNFINISHED]

    def log(self, text: str) -> None:
        with self._log.open("a", encoding="utf-8") as file:
            file.write(f"{text}\n")

    def say(self, text: str) -> None:
        self.log(text)
        print(text, flush=True)

    def note(self, text: str) -> None:
        """It stands above the table."""
        self._notes.append(text)
        self.say(text)
        self._write()

    def put(self, part: str, row: Row) -> None:
        self._rows[part][row.check] = row
        if row.outcome != UNFINISHED:
            self.say(f"[{part}] {row.check}: {row.outcome.strip('*')}. {row.found}")
        self._write()

    def give_up(self, why: str) -> None:
        self._ending = f"The check cannot start: {why}"
        self.say(self._ending)
        self._write()

    def finish(self, seconds: float) -> None:
        counts = Counter(row.outcome.strip("*") for row in self.rows)
        tally = ", ".join(f"{outcome}: {number}" for outcome, number in counts.items())
        self._ending = f"The check {'passed' if self.all_held else 'FAILED'} in {seconds:.0f} s ({tally})."
        print(f"\n{self._write()}\nThat is in {self._table}, and each part's output is in {self._log}.")

    def _write(self) -> str:
        rows = [("Check", "Outcome", "What was found"), ("---",) * 3, *self.rows]
        table = "\n".join(f"| {' | '.join(map(_cell, row))} |" for row in rows)
        text = "\n\n".join([*self._notes, table, self._ending]) + "\n"
        draft = self._table.with_suffix(".tmp")
        draft.write_text(text, encoding="utf-8")
        draft.replace(self._table)
        return text


def _cell(text: str) -> str:
    text = " ".join(text.split()).replace("|", r"\|")
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}... (see the log)"
