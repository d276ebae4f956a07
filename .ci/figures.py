"""Counts each figure of the builder and family pages again, from the master's own database."""

import html
import re
import sqlite3
from dataclasses import dataclass
from datetime import datetime
from statistics import median

from harness import expect, fetch, fetch_json

DAY = 86_400
WEEK = 7 * DAY
UNITS = {"d": DAY, "h": 3600, "min": 60, "s": 1}


@dataclass
class Result:
    id: int
    number: int
    started: int
    ended: int
    is_red: bool
    is_untested: bool

    @property
    def failed(self) -> bool:
        return self.is_red or self.is_untested


def results_of(master: sqlite3.Connection, builder: str) -> list[Result]:
    # A pass that tested nothing has a step with warnings; no other pass here does.
    rows = master.execute(
        "select builds.id, number, started_at, complete_at, results in (2, 4, 5), "
        "results < 2 and exists (select 1 from steps where buildid = builds.id and results = 1) "
        "from builds join builders on builders.id = builderid where name = ? and results in (0, 1, 2, 4, 5) "
        "order by complete_at, builds.id",
        [builder],
    )
    return [Result(*row) for row in rows]


def shown_figures(url: str) -> dict[str, tuple[str, str]]:
    """Each figure's value and the note under it."""
    figures = re.findall(r"<dt>([^<]*)</dt><dd>([^<]*)<small>([^<]*)</small>", fetch(url))
    return {label: (html.unescape(value), html.unescape(note)) for label, value, note in figures}


def numbers_in(note: str) -> list[int]:
    return [int(number.replace(",", "")) for number in re.findall(r"\d[\d,]*", note)]


def is_the_length(shown: str, seconds: float | None) -> bool:
    """A length is shown in its two largest units."""
    parts = re.findall(r"(\d+) (d|h|min|s)\b", shown)
    if seconds is None or not parts:
        return seconds is None and not parts
    precision = {"d": 3600, "h": 60, "min": 60, "s": 1}[parts[0][1]]
    return abs(sum(int(number) * UNITS[unit] for number, unit in parts) - seconds) <= precision


def recoveries(results: list[Result], start: int) -> list[int]:
    lengths, red_since = [], None
    for result in results:
        if result.is_red:
            red_since = red_since or result.ended
        elif not result.failed:
            if red_since and result.ended >= start:
                lengths.append(result.ended - red_since)
            red_since = None
    return lengths


def time_broken(results: list[Result], start: int, end: int) -> tuple[int, int]:
    """For how long the result of the newest build was a failure, and for how long there was one at all."""
    broken = watched = 0
    newest = None
    for result, until in zip(results, [later.ended for later in results[1:]] + [end]):
        newest = result if newest is None or result.id > newest.id else newest
        length = max(0, until - max(result.ended, start))
        watched += length
        broken += length * newest.failed
    return broken, watched


def is_the_share(shown: str, part: int, whole: int) -> bool:
    if not whole or not shown.endswith("%"):
        return not whole and not shown.endswith("%")
    return abs(float(shown.strip("<>%")) - 100 * part / whole) <= (0.1 if "." in shown else 0.51)


def pace_of(master: sqlite3.Connection, results: list[Result]) -> tuple[float | None, float | None, int | None]:
    """The median queue wait, the commits in each build, and the commits not built yet."""

    def value(result: Result, name: str) -> str:
        row = master.execute("select value from build_properties where buildid = ? and name = ?", [result.id, name]).fetchone()
        return row[0].strip('"') if row else ""

    latest = sorted(results, key=lambda result: result.id)[-50:]
    firsts: dict[int, tuple[int, str]] = {}
    for result in latest:
        change = master.execute(
            "select changeid, created_at, changes.branch from changes join sourcestamps on sourcestamps.id = sourcestampid "
            "where changes.revision = ?", [value(result, "revision")]).fetchone()
        if change:
            firsts.setdefault(change[0], (result.started - change[1], change[2]))
    if not firsts:
        return None, None, None
    schedulers = [value(result, "scheduler") for result in latest]
    watched = next((name.split(":")[1].split(",") for name in reversed(schedulers) if ":" in name), None)
    newest = max(firsts)
    files = master.execute(
        "select changeid, filename from changes join change_files using (changeid) where branch = ? and changeid > ?",
        [firsts[newest][1], min(firsts)])
    triggers = {change for change, name in files if watched is None or name.split("/")[0] in watched}
    in_each = sum(change <= newest for change in triggers) / (len(firsts) - 1) if len(firsts) > 1 else None
    return median(wait for wait, _ in firsts.values()), in_each, sum(change > newest for change in triggers)


def check_figures_on_pages(url: str, master: sqlite3.Connection) -> None:
    """Causes and absences are fleetwatch's own findings, so those come from its API."""
    end = int(datetime.fromisoformat(fetch_json(f"{url}/api/v1/status")["sources"][0]["clock"]).timestamp()) + 1
    start = end - WEEK
    causes, path = {}, "/api/v1/failures"
    while path:
        page = fetch_json(url + path)
        causes.update({(row["builder"], row["number"]): row["cause"] for row in page["failures"]})
        path = page["next"]
    incidents = fetch_json(f"{url}/api/v1/incidents?cause=infra&limit=1000")["incidents"]
    absent = {name for row in incidents if row["kind"] in ("offline", "stalled") for name in row["builders"]}

    wrong: list[str] = []
    families: dict[str, list[tuple[str, list[Result]]]] = {}

    def check_rates(path: str, builders: list[tuple[str, list[Result]]]) -> dict[str, tuple[str, str]]:
        shown = shown_figures(url + path)
        recent = [result for _, results in builders for result in results if result.ended >= start]
        failures = sum(result.failed for result in recent)
        times = [time_broken(results, start, end) for _, results in builders]
        agrees = {
            "Failure rate": numbers_in(shown["Failure rate"][1]) == [failures, len(recent)]
            and is_the_share(shown["Failure rate"][0], failures, len(recent)),
            "Time broken": any(name in absent for name, _ in builders)
            or is_the_share(shown["Time broken"][0], sum(broken for broken, _ in times), sum(whole for _, whole in times)),
        }
        wrong.extend(f"{path}: {label} {shown[label]}" for label, is_right in agrees.items() if not is_right)
        return shown

    builders = fetch_json(f"{url}/api/v1/builders")["builders"]
    for builder in builders:
        name, results = builder["name"], results_of(master, builder["name"])
        families.setdefault(builder["family"], []).append((name, results))
        shown = check_rates(f"/builders/test/{name}", [(name, results)])
        reds = [result for result in results if result.is_red and result.ended >= start]
        false_alarms = sum(causes[name, result.number] in ("infra", "flaky") for result in reds)
        lengths = recoveries(results, start)
        passes = [result.ended - result.started for result in sorted(results, key=lambda one: one.id) if not result.failed]
        wait, in_each, unbuilt = pace_of(master, results)
        agrees = {
            "Queue wait": is_the_length(shown["Queue wait"][0], wait),
            "Commits per build": shown["Commits per build"][0] == ("–" if in_each is None else f"{in_each:.1f}"),
            "Not built yet": numbers_in(shown["Not built yet"][0]) == ([] if unbuilt is None else [unbuilt]),
            "False alarms": numbers_in(shown["False alarms"][1]) == [false_alarms, len(reds)],
            "Time to recover": is_the_length(shown["Time to recover"][0], median(lengths) if lengths else None),
            "Build time": is_the_length(shown["Build time"][0], median(passes[-21:]) if passes else None),
        }
        wrong.extend(f"{name}: {label} {shown[label]}" for label, is_right in agrees.items() if not is_right)
    for family, members in families.items():
        check_rates(f"/families/{family}", members)
        # A window of a day, so that the history covers the one before it.
        before = [one.failed for _, results in members for one in results if end - 2 * DAY <= one.ended < end - DAY]
        note = shown_figures(f"{url}/families/{family}?window=24h")["Change"][1]
        if (share := re.match(r"from (\S+)", note)) and not is_the_share(share[1], sum(before), len(before)):
            wrong.append(f"{family}: Change {note}")
    expect(f"the figures of {len(builders)} builders and {len(families)} families equal a count on the master", wrong[:10], [])
