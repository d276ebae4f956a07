"""Counts each figure of the builder and family pages again, from the master's own database.

A failure's cause and its incidents are fleetwatch's own findings, so those come from its API.
"""

import sqlite3
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from statistics import median
from typing import Any

from harness import expect, fetch, fetch_all, fetch_json
from master import Result, absent_workers, failures_of, log_of, pace_of, recoveries, results_of, time_broken
from shown import figures_in, is_the_length, is_the_share, numbers_in, table_in

DAY = 86_400
WEEK = 7 * DAY
CAUSES = ["infra", "unknown", "commit", "flaky"]


@dataclass
class Builder:
    name: str
    results: list[Result]
    recent: list[Result]
    causes: Counter[str]
    incidents: set[object]
    offline_since: int | None
    broken: int
    watched: int


class Recount:
    def __init__(self, url: str, master: sqlite3.Connection) -> None:
        self.url = url
        self.master = master
        self.end = int(datetime.fromisoformat(fetch_json(f"{url}/api/v1/report")["until"]).timestamp())
        self.start = self.end - WEEK
        self.verdicts = {(row["builder"], row["number"]): row for row in fetch_all(url, "failures")}
        self.flakes = {row["id"] for row in fetch_all(url, "incidents", "?cause=flaky")}

    def verdict(self, builder: str, result: Result) -> Any:
        return self.verdicts[builder, result.number]

    def builder(self, name: str) -> Builder:
        results = results_of(self.master, name)
        recent = [result for result in results if result.ended >= self.start]
        absent = absent_workers(self.master, name)
        offline_since = max(absent.values(), default=None)
        # The last failure before the window was still its state at the start.
        standing = [result for result in results if result.ended < self.start][-1:]
        incidents = {one for result in standing + recent if result.failed for one in self.verdict(name, result)["incidents"]}
        causes = Counter(self.verdict(name, result)["cause"] for result in recent if result.failed)
        incidents = incidents - self.flakes | {("offline", worker) for worker in absent}
        return Builder(name, results, recent, causes, incidents, offline_since, *time_broken(results, self.start, self.end, offline_since))

    def shared_figures(self, page: str, builders: list[Builder]) -> dict[str, bool]:
        shown = figures_in(page)
        recent = [result for builder in builders for result in builder.recent]
        failures = sum(result.failed for result in recent)
        periods = [numbers_in(row[1].split(" of ")[-1])[0] for row in table_in(page, "The values as a table")]
        return {
            "Failure rate": numbers_in(shown["Failure rate"][1]) == [failures, len(recent)]
            and is_the_share(shown["Failure rate"][0], failures, len(recent)),
            "Time broken": is_the_share(shown["Time broken"][0], sum(one.broken for one in builders), sum(one.watched for one in builders)),
            "Incidents": numbers_in(shown["Incidents"][0]) == [len(set().union(*(one.incidents for one in builders)))],
            "The values as a table": periods == [size for _, size in sorted(Counter(one.ended // (6 * 3600) for one in recent).items())],
        }

    def builder_figures(self, page: str, builder: Builder) -> dict[str, bool]:
        shown = figures_in(page)
        reds = [result for result in builder.recent if result.is_red]
        false_alarms = sum(self.verdict(builder.name, result)["cause"] in ("infra", "flaky") for result in reds)
        lengths = recoveries(builder.results, self.start)
        passes = [one.ended - one.started for one in sorted(builder.results, key=lambda one: one.id) if not one.failed]
        wait, in_each, unbuilt = pace_of(self.master, builder.results)
        offline = builder.offline_since and self.end - max(self.start, builder.offline_since)
        by_number = {f"#{result.number}": result for result in builder.results}
        listed = [(row, by_number[row[0]]) for row in table_in(page.split('id="builds"')[1], "Builds") if row[0] in by_number]
        return {
            "Queue wait": is_the_length(shown["Queue wait"][0], wait),
            "Commits per build": shown["Commits per build"][0] == ("–" if in_each is None else f"{in_each:.1f}"),
            "Not built yet": numbers_in(shown["Not built yet"][0]) == ([] if unbuilt is None else [unbuilt]),
            "False alarms": numbers_in(shown["False alarms"][1]) == [false_alarms, len(reds)],
            "Time to recover": is_the_length(shown["Time to recover"][0], median(lengths) if lengths else None),
            "Build time": is_the_length(shown["Build time"][0], median(passes[-21:]) if passes else None),
            "Time offline": is_the_length(shown["Time offline"][0], offline),
            "Results by worker": all(self.is_a_workers_row(row, builder) for row in table_in(page, "Results by worker")),
            "Errors that recur": all(self.is_a_recurrence(row, builder) for row in table_in(page, "Errors that recur")),
            "Builds": all(row[4] == one.worker and is_the_length(row[6], one.ended - one.started) for row, one in listed),
        }

    def is_a_workers_row(self, row: list[str], builder: Builder) -> bool:
        worker, _, builds, rate, infra = row
        own = [result for result in builder.results if result.worker == worker and result.ended >= self.end - 2 * WEEK]
        causes = [self.verdict(builder.name, result)["cause"] for result in own if result.failed]
        return numbers_in(f"{builds} {infra}") == [len(own), causes.count("infra")] and is_the_share(rate, len(causes), len(own))

    def is_a_recurrence(self, row: list[str], builder: Builder) -> bool:
        """A test's failures are counted in the logs. What makes other errors the same is fleetwatch's finding."""
        name, failures, rate, _ = row
        lately = [result for result in builder.results if result.ended >= self.end - 2 * WEEK]
        if " :: " in name:
            reds = [one for one in lately if one.is_red and not self.yields_to_trouble(name, builder, one)]
            if failures_of(self.master, reds, name) != int(failures):
                return False
        return is_the_share(rate, int(failures), len(lately))

    def yields_to_trouble(self, test: str, builder: Builder, result: Result) -> bool:
        """A test that prints a GPU's error counts under that error, and one that fails after a timeout under that."""
        verdict = self.verdict(builder.name, result)
        if verdict["kind"] == "timeout" and verdict["error"]:
            return 0 <= log_of(self.master, result).find(verdict["error"]) < log_of(self.master, result).find(test)
        return bool(verdict["kind"] == "device")

    def family_figures(self, page: str, family: str, builders: list[Builder]) -> dict[str, bool]:
        shown = figures_in(page)
        by_name = {builder.name: builder for builder in builders}
        worst = table_in(page, "Worst builders")
        most = max(builder.causes.total() for builder in builders)
        leader, failures = shown.get("Most failures", ("", ""))
        # A window of a day, so that the history covers the one before it.
        before = [one.failed for builder in builders for one in builder.results if 0 < self.end - DAY - one.ended <= DAY]
        change = figures_in(fetch(f"{self.url}/families/{family}?window=24h"))["Change"][1].split()
        return {
            "Change": change[0] != "from" or is_the_share(change[1], sum(before), len(before)),
            "Most failures": numbers_in(failures) == [most] == [by_name[leader].causes.total()] if leader else most == 0 or len(builders) == 1,
            "Worst builders": {row[0] for row in worst} == {one.name for one in builders if one.causes or one.broken}
            and all(is_a_builders_row(row, by_name[row[0]]) for row in worst),
        }


def is_a_builders_row(row: list[str], builder: Builder) -> bool:
    return (
        is_the_share(row[1], builder.broken, builder.watched)
        and is_the_share(row[2], builder.causes.total(), len(builder.recent))
        and numbers_in(" ".join(row[3:])) == [len(builder.recent), *(builder.causes[cause] for cause in CAUSES)]
    )


def check_figures_on_pages(url: str, master: sqlite3.Connection) -> None:
    """The master keeps no record of past absences, so fleetwatch must not have watched any come and go."""
    recount = Recount(url, master)
    agrees: dict[str, dict[str, bool]] = {}
    families: dict[str, list[Builder]] = {}
    listed = fetch_json(f"{url}/api/v1/builders")["builders"]
    for row in listed:
        builder = recount.builder(row["name"])
        families.setdefault(row["family"], []).append(builder)
        page = fetch(f"{url}/builders/test/{builder.name}")
        agrees[builder.name] = recount.shared_figures(page, [builder]) | recount.builder_figures(page, builder)
    for family, builders in families.items():
        page = fetch(f"{url}/families/{family}")
        agrees[f"family {family}"] = recount.shared_figures(page, builders) | recount.family_figures(page, family, builders)
    wrong = [f"{name}: {label}" for name, figures in agrees.items() for label, is_right in figures.items() if not is_right]
    expect(f"the figures of {len(listed)} builders and {len(families)} families equal a count on the master", wrong[:40], [])
