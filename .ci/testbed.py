#!/usr/bin/env python3
"""Holds a fleetwatch binary against the testbed: a real Buildbot with a simulated history whose causes are known."""

import argparse
import html
import json
import random
import re
import sqlite3
import subprocess
import time
from collections import Counter
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir
from typing import Any

from figures import check_figures_on_pages
from green import check_grid_and_green
from harness import expect, fetch, fetch_json, free_port, serving, wait_for
from replies import check_replies
from report import check_reports
from truth import Truth

GAPS = ["failures_missing", "failures_invented", "untested_overlooked", "offline_missed", "offline_invented"]
# These guard against getting worse, and are not targets. One seed's figures scatter: see docs/verdicts.md.
HINDSIGHT_FLOORS = {"infra_precision": 0.92, "infra_recall": 0.9, "commit_precision": 0.92, "commit_recall": 0.92,
                    "flaky_precision": 0.88, "flaky_recall": 0.9, "culprit_named_first": 0.85}
HINDSIGHT_CEILINGS = {"innocent_named_first": 0.08}
FIRST_SIGHT_FLOORS = {"infra_precision": 0.85, "infra_recall": 0.72, "commit_precision": 0.85, "commit_recall": 0.82,
                      "culprit_named_first": 0.72, "innocent_cleared_in_12h": 0.85}
FIRST_SIGHT_CEILINGS = {"openings_per_fault": 1.2, "guilty_ever_cleared": 0, "greens_broken": 0}
# A shorter run has one or two faults of a cause, so one miss halves a figure.
FEWEST_DAYS = 7
MINUTES_APART = 240

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("binary", type=Path)
parser.add_argument("--testbed", type=Path, default=Path(__file__).parents[2] / "shared/testbed/testbed")
parser.add_argument("--days", type=float, default=7)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--replay", type=int, default=0, metavar="MINUTES", help="score first sight, answers and alerts over these last minutes")
parser.add_argument("--without-alerts", action="store_true", help="leave alerts out of the replay")
parser.add_argument("--moments", type=int, default=0, help="check the grid and green at so many moments, four hours apart")
parser.add_argument("--postgres", metavar="URL", help="an empty database, which must give the same figures")
parser.add_argument("--kills", type=int, default=0, help="kill a sync so often; it must give the same figures")
args = parser.parse_args()
beyond_bounds: dict[str, float] = {}
port, receiver = free_port(), free_port()
fleetwatch = [str(args.binary.resolve()), "--source", f"test=http://127.0.0.1:{port}", "--request-rate", "1000", "--poll-every", "200ms"]


def testbed(*arguments: object) -> str:
    return subprocess.check_output([args.testbed, "--port", str(port), *map(str, arguments)], text=True)


def score(url: str) -> Any:
    return json.loads(testbed("score", url, "--json"))["fleetwatch"]


def check_figures(what: str, figures: dict[str, Any], floors: dict[str, float], ceilings: dict[str, float]) -> None:
    print(f"{what}:", figures)
    if args.days < FEWEST_DAYS:
        return
    known = {name: figure for name, figure in figures.items() if figure is not None}
    short = {name: known[name] for name, floor in floors.items() if known.get(name, floor) < floor}
    over = {name: known[name] for name, ceiling in ceilings.items() if known.get(name, ceiling) > ceiling}
    beyond_bounds.update({f"{name} {what}": figure for name, figure in (short | over).items()})


def check_family_counts(url: str, master: sqlite3.Connection) -> None:
    family = {row["name"]: row["family"] for row in fetch_json(f"{url}/api/v1/builders")["builders"]}
    builds: Counter[str] = Counter()
    failures: Counter[str] = Counter()
    # A pass that tested nothing has a step with warnings; no other pass here does.
    for name, failed in master.execute(
        "select name, results in (2, 4, 5) or exists (select 1 from steps where buildid = builds.id and results = 1) "
        "from builds join builders on builders.id = builderid where results in (0, 1, 2, 4, 5)"
    ):
        builds[family[name]] += 1
        failures[family[name]] += failed
    ours = fetch_json(f"{url}/api/v1/families?window=30d")["families"]
    expect(f"each family's counts equal the master's ({builds.total()} builds, {failures.total()} failures)",
           {row["name"]: (row["builds"], row["failures"]) for row in ours if row["builds"]},
           {name: (builds[name], failures[name]) for name in builds})


def check_commit_pages(url: str, master: sqlite3.Connection) -> None:
    """Five guilty and five innocent commits: the builders must be the master's."""
    guilty = sorted({fault["culprit"] for fault in map(json.loads, testbed("faults").splitlines()) if fault["culprit"]})
    innocent = [hash for hash, in master.execute("select revision from changes where branch = 'main'") if hash not in guilty]
    rng = random.Random(args.seed)
    for revision in rng.sample(guilty, min(5, len(guilty))) + rng.sample(innocent, 5):
        page = html.unescape(fetch(f"{url}/commits/{revision}"))
        groups = re.findall(r"<summary>(?:Failed|Passed).*?</details>", page, re.S)
        listed = set(re.findall(r'href="/builders/test/([^/"]+)"', "".join(groups)))
        built = {name for name, in master.execute(
            "select builders.name from builds join builders on builders.id = builderid "
            "join build_properties p on p.buildid = builds.id and p.name = 'revision' "
            "join changes c on c.revision = trim(p.value, '\"') "
            "where results in (0, 1, 2, 4, 5) and c.branch = 'main' and changeid >= (select changeid from changes where revision = ?)",
            [revision])}
        expect(f"the {len(built)} builders that built {revision[:10]}", listed, built)
    tally, false = check_replies(url, Truth(master, testbed("faults")), args.seed)
    verdicts = [statement for sort, statement in false if sort == "verdict"]
    print(f"replies: {dict(sorted(tally.items()))}; {len(verdicts)} verdicts differ from what was planted:", verdicts)
    expect("no guilty commit is told no", tally["guilty no"], 0)
    expect("each fact in the replies is true", [one for one in false if one[0] != "verdict"], [])


def check_moments(url: str, master: sqlite3.Connection) -> None:
    def status() -> Any:
        return fetch_json(f"{url}/api/v1/status")["sources"][0]

    tally: Counter[str] = Counter()
    check_grid_and_green(url, Truth(master, testbed("faults")), tally)
    for _ in range(args.moments):
        testbed("advance", MINUTES_APART)
        polls = status()["polls"]
        wait_for("fleetwatch to catch up", lambda: (now := status())["polls"] > polls + 2 and not now["backfilling"])
        check_grid_and_green(url, Truth(master, testbed("faults")), tally)
    print("green commits:", dict(tally))


def check(folder: Path) -> None:
    def sync(*more: str) -> None:
        subprocess.run([*fleetwatch, "sync", *more], cwd=folder, check=True)

    def history() -> list[str]:
        return [row for row in sqlite3.connect(folder / "fleetwatch.db").iterdump() if not re.match('INSERT INTO "(instance|sources)"', row)]

    sync()
    before = history()
    sync()
    expect("a second sync changes nothing", history() == before, True)
    (folder / "alerts.toml").write_text(f"[[webhook]]\nname = 'score'\nkind = 'json'\nwait = '0s'\nurl = 'http://127.0.0.1:{receiver}/'\n")
    with serving([*fleetwatch, "--config", "alerts.toml"], folder) as url:
        time.sleep(2)
        with closing(sqlite3.connect(folder / "fleetwatch.db")) as stored:
            queued = [json.loads(message)["event"] for message, in stored.execute("select message from outbox")]
        expect("only the webhook's introduction is sent for the backfill", [event for event in queued if event != "webhook.started"], [])
        master = sqlite3.connect(f"file:{gettempdir()}/buildbot-testbed-{port}/state.sqlite?mode=ro", uri=True)
        check_figures_on_pages(url, master)
        check_reports(url, master)
        slowed = sorted({name for row in fetch_json(f"{url}/api/v1/slowdowns?since=0")["slowdowns"] for name in row["builders"]})
        expect(f"at most two builders seem slower, where none is ({slowed})", len(slowed) <= 2, True)
        check_moments(url, master)
        if args.replay:
            alerts = [] if args.without_alerts else ["--receiver", str(receiver)]
            replayed = json.loads(testbed("replay", url, *alerts, "--answers", "--json"))["fleetwatch"]
            check_figures("at first sight", replayed, FIRST_SIGHT_FLOORS, FIRST_SIGHT_CEILINGS)
        figures = score(url)
        check_figures("with hindsight", figures, HINDSIGHT_FLOORS, HINDSIGHT_CEILINGS)
        expect("nothing is missing or invented", {gap: figures[gap] for gap in GAPS}, dict.fromkeys(GAPS, 0))
        check_family_counts(url, master)
        check_commit_pages(url, master)

    rng = random.Random(args.seed)
    for _ in range(args.kills):
        process = subprocess.Popen([*fleetwatch, "sync", "--database", "killed.db"], cwd=folder)
        time.sleep(rng.uniform(0.05, 1.5))
        process.kill()
        process.wait()
    for what, database in [("on PostgreSQL", args.postgres), (f"after {args.kills} kills", args.kills and "killed.db")]:
        if database:
            sync("--database", database)
            with serving([*fleetwatch, "--database", database], folder) as url:
                expect(f"the same figures {what}", score(url), figures)


testbed("up", "--days", args.days, "--seed", args.seed, "--hold", args.replay + args.moments * MINUTES_APART)
try:
    with TemporaryDirectory() as scratch:
        check(Path(scratch))
    expect("no figure is beyond its bound", beyond_bounds, {})
finally:
    testbed("down")
