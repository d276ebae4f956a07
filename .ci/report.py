"""Counts a report's figures again, from the master's own database.

A failure's cause and its incidents are fleetwatch's own findings, so those come from its API.
"""

import sqlite3
from collections import Counter
from datetime import UTC, datetime
from statistics import median
from typing import Any

from figures import CAUSES, DAY, Recount
from harness import expect, fetch_all, fetch_json
from master import Result, absent_workers, failures_of, results_of, standing_results


def seconds(time: str) -> int:
    return int(datetime.fromisoformat(time).timestamp())


class ReportCount:
    def __init__(self, recount: Recount, names: list[str]) -> None:
        self.recount = recount
        self.results = {name: results_of(recount.master, name) for name in names}
        self.absent = {name: absent_workers(recount.master, name) for name in names}

    def cause(self, name: str, result: Result) -> str:
        return str(self.recount.verdict(name, result)["cause"])

    def lost_by(self, name: str, start: int, end: int) -> Counter[str]:
        lost: Counter[str] = Counter()
        offline_since = max(self.absent[name].values(), default=end)
        for result, since, until in standing_results(self.results[name], end):
            if result.failed:
                lost[self.cause(name, result)] += max(0, min(until, end, offline_since) - max(since, start))
        # Time offline behind a red build is that build's.
        last = max(self.results[name], key=lambda result: (result.commit, result.id), default=None)
        lost[self.cause(name, last) if last and last.failed else "infra"] += max(0, end - max(start, offline_since))
        return lost

    def lost(self, start: int, end: int) -> dict[str, int]:
        lost = sum((self.lost_by(name, start, end) for name in self.results), Counter[str]())
        return {cause: lost[cause] for cause in CAUSES}

    def in_period(self, start: int, end: int) -> list[tuple[str, Result]]:
        return [(name, one) for name, results in self.results.items() for one in results if start <= one.ended < end]

    def failures_of(self, incident: int) -> dict[str, list[Result]]:
        failures = {name: [one for one in results if one.failed and incident in self.recount.verdict(name, one)["incidents"]]
                    for name, results in self.results.items()}
        return {name: results for name, results in failures.items() if results}

    def cost(self, row: Any, start: int, end: int) -> int | None:
        """From each builder's first failure until the last and the next commit's pass have both ended. None unless that pass ends it."""
        failures = self.failures_of(row["id"])
        resolved = fetch_json(f"{self.recount.url}/api/v1/incidents/{row['id']}")["resolved_at"]
        if resolved and row["cause"] == "infra":
            # That a machine is well again can show on any of its builders, and is fleetwatch's finding.
            end = min(end, seconds(resolved))
        cost = 0
        for name, own in failures.items():
            newest = max(own, key=lambda one: (one.commit, one.id))
            later = [one for one in self.results[name] if one.commit > newest.commit]
            after = min(later, key=lambda one: (one.commit, one.id), default=None)
            if after and (after.failed or row["cause"] == "infra" and after.worker != own[-1].worker):
                return None
            cost += self.lost_by(name, max(start, own[0].ended), min(end, max(after.ended, newest.ended) if after else end))[row["cause"]]
        return cost if failures else None

    def flakes(self, test: str, start: int, end: int) -> int:
        flaky = [one for name, one in self.in_period(start, end) if one.is_red and self.cause(name, one) == "flaky"]
        return failures_of(self.recount.master, flaky, test)


def differences(url: str, count: ReportCount, query: str, scope: str, tally: Counter[str]) -> list[str]:
    report = fetch_json(f"{url}/api/v1/report?{query}&{scope}")
    start, end = seconds(report["from"]), seconds(report["until"])
    results = count.in_period(start, end)
    failures = Counter(count.cause(name, one) for name, one in results if one.failed)
    incidents = [row for row in fetch_all(url, "incidents", f"?{scope}") if row["cause"] != "flaky"]
    ended = [row for row in incidents if row["resolved_at"] and not row["closed_as"] and start <= seconds(row["resolved_at"]) < end]
    lengths = [seconds(row["resolved_at"]) - seconds(row["opened_at"]) for row in ended]
    pairs = {
        "builds": (report["builds"], len(results)),
        "failures": (report["failures"], {cause: failures[cause] for cause in CAUSES}),
        "lost": (report["lost"], count.lost(start, end)),
        "time to recover": (report["time_to_recover"], {"median": int(median(lengths)) if lengths else None, "incidents": len(lengths)}),
    }
    if report["lost_before"]:
        pairs["lost before"] = (report["lost_before"], count.lost(start - (end - start), start))
    for row in report["flakes"]:
        pairs[f"flake: {row['name']}"] = (row["failures"], count.flakes(row["name"], start, end))
    for row in report["costliest"]:
        cost = count.cost(row, start, end)
        tally["costs that need fleetwatch's finding of the end"] += cost is None
        if cost is not None:
            pairs[f"cost: {row['id']}"] = (row["lost"], cost)
    tally.update(label.split(":")[0] for label in pairs)
    return [f"{query}&{scope}, {label}: {shown} != {counted}" for label, (shown, counted) in pairs.items() if shown != counted]


def check_reports(url: str, master: sqlite3.Connection) -> None:
    """The master keeps no record of past absences, so fleetwatch must not have watched any come and go."""
    recount = Recount(url, master)
    builders = fetch_json(f"{url}/api/v1/builders")["builders"]
    scopes = {"source=test": [row["name"] for row in builders]}
    for family, _ in Counter(row["family"] for row in builders).most_common(5):
        scopes[f"families={family}"] = [row["name"] for row in builders if row["family"] == family]
    first, last = (datetime.fromtimestamp(recount.end - days * DAY, UTC).date() for days in (3, 2))
    tally: Counter[str] = Counter()
    wrong = []
    for scope, names in scopes.items():
        count = ReportCount(recount, names)
        for query in ["window=24h", "window=7d", f"from={first}&to={last}"]:
            wrong += differences(url, count, query, scope, tally)
    expect(f"the reports' figures equal a count on the master ({dict(tally)})", wrong[:40], [])
