"""What a testbed master's own database says, counted without fleetwatch."""

import re
import sqlite3
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from statistics import median


@dataclass
class Result:
    id: int
    number: int
    worker: str
    started: int
    ended: int
    revision: str
    is_red: bool
    is_untested: bool
    commit: int

    @property
    def failed(self) -> bool:
        return self.is_red or self.is_untested


def results_of(master: sqlite3.Connection, builder: str) -> list[Result]:
    """In the order that they ended."""
    # A pass that tested nothing has a step with warnings; no other pass here does.
    rows = master.execute(
        "select builds.id, number, workers.name, started_at, complete_at, trim(p.value, '\"'), results in (2, 4, 5), "
        "results < 2 and exists (select 1 from steps where buildid = builds.id and results = 1), "
        "coalesce((select max(changeid) from changes where revision = trim(p.value, '\"')), 0) "
        "from builds join builders on builders.id = builderid join workers on workers.id = workerid "
        "join build_properties p on p.buildid = builds.id and p.name = 'revision' "
        "where builders.name = ? and results in (0, 1, 2, 4, 5) order by complete_at, builds.id",
        [builder],
    )
    return [Result(*row) for row in rows]


@cache
def last_events(master: sqlite3.Connection) -> dict[int, int]:
    return dict(master.execute("select workerid, max(coalesce(complete_at, started_at)) from builds group by 1"))


def absent_workers(master: sqlite3.Connection, builder: str) -> dict[int, int]:
    """If none of a builder's workers is connected: each, with the time of its last build. One that never built is inactive."""
    workers = master.execute(
        "select workerid, workerid in (select workerid from connected_workers) from configured_workers "
        "join builder_masters on builder_masters.id = buildermasterid join builders on builders.id = builderid where name = ?",
        [builder],
    ).fetchall()
    has_built = master.execute("select 1 from builds join builders on builders.id = builderid where name = ?", [builder]).fetchone()
    if not has_built or any(is_connected for _, is_connected in workers):
        return {}
    return {worker: last_events(master)[worker] for worker, _ in workers if worker in last_events(master)}


def log_of(master: sqlite3.Connection, result: Result) -> str:
    """Each line begins with a letter for its stream."""
    chunks = master.execute(
        "select content from logchunks join logs on logs.id = logid join steps on steps.id = stepid where buildid = ?", [result.id])
    return "\n".join(zlib.decompress(chunk).decode() for chunk, in chunks)


def names_as_failed(master: sqlite3.Connection, result: Result, test: str) -> bool:
    """Whether a build's logs name a test, by the last part of its name, other than as having passed."""
    lines = log_of(master, result).splitlines()
    name = re.compile(rf"[ /=]{re.escape(re.split(' :: |/', test)[-1])}\b")
    return any(name.search(line) and not re.match(r".(PASS|XFAIL|UNSUPPORTED):", line) for line in lines)


def failures_of(master: sqlite3.Connection, results: list[Result], test: str) -> int:
    named = [log_of(master, one) for one in results if names_as_failed(master, one, test)]
    # Two tests can share a file name. Some runners never print the whole path.
    path = test.split(" :: ")[-1]
    return sum(f" :: {path}" in log for log in named) or len(named)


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


def standing_results(results: list[Result], end: int) -> Iterator[tuple[Result, int, int]]:
    """The result on the newest commit, from each build's end to the next."""
    newest = None
    for result, until in zip(results, [later.ended for later in results[1:]] + [end]):
        newest = result if newest is None or (result.commit, result.id) > (newest.commit, newest.id) else newest
        yield newest, result.ended, until


def time_broken(results: list[Result], start: int, end: int, offline_since: int | None) -> tuple[int, int]:
    """For how long the builder was offline or its newest build had failed, and for how long either was known."""
    online_until = end if offline_since is None else max(start, offline_since)
    broken = watched = end - online_until
    for result, since, until in standing_results(results, end):
        length = max(0, min(until, online_until) - max(since, start))
        watched += length
        broken += length * result.failed
    return broken, watched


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


@dataclass
class Change:
    id: int
    revision: str
    message: str
    files: list[str]


def changes_on_main(master: sqlite3.Connection) -> list[Change]:
    rows = master.execute(
        "select changeid, revision, comments, group_concat(filename, ' ') from changes join change_files using (changeid) "
        "where branch = 'main' group by changeid order by changeid")
    return [Change(id, revision, message, files.split(" ")) for id, revision, message, files in rows]


def watched_projects(master: sqlite3.Connection, result: Result) -> set[str]:
    scheduler, = master.execute("select value from build_properties where buildid = ? and name = 'scheduler'", [result.id]).fetchone()
    return set(scheduler.strip('"').split(":")[1].split(","))
