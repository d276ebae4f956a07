"""A testbed's history as it stands: the master's builds and commits, with the faults that were planted."""

import json
import sqlite3
from dataclasses import dataclass

from master import Change, Result, changes_on_main, results_of


@dataclass
class Fault:
    cause: str
    culprit: str | None
    builds: list[tuple[str, Result]]


class Truth:
    def __init__(self, master: sqlite3.Connection, planted: str) -> None:
        """`planted` is what the testbed's `faults` command prints."""
        self.master = master
        self.changes = changes_on_main(master)
        self.place = {change.revision: place for place, change in enumerate(self.changes)}
        names = [name for name, in master.execute("select name from builders")]
        # In the order that they started, and only those of main.
        self.results = {
            name: sorted((one for one in results_of(master, name) if one.revision in self.place), key=lambda one: one.id)
            for name in names
        }
        self.builds = {(name, one.number): one for name, results in self.results.items() for one in results}
        self.faults: list[Fault] = []
        self.faults_in: dict[int, list[Fault]] = {}
        for row in map(json.loads, planted.splitlines()):
            keys = [(name, int(number)) for name, number in (build.split("/") for build in row["builds"])]
            fault = Fault(row["cause"], row["culprit"], [(key[0], self.builds[key]) for key in keys if key in self.builds])
            self.faults.append(fault)
            for _, result in fault.builds:
                self.faults_in.setdefault(result.id, []).append(fault)
        self.guilty = {fault.culprit: fault for fault in self.faults if fault.culprit}

    def cause(self, result: Result) -> str | None:
        """`None` for a pass. A lost worker and a pass that tested nothing are not among the planted faults."""
        causes = {fault.cause for fault in self.faults_in.get(result.id, [])}
        return next((cause for cause in ("commit", "infra", "flaky") if cause in causes), "infra") if result.failed else None

    def change(self, start: str) -> Change:
        return next(change for change in self.changes if change.revision.startswith(start))
