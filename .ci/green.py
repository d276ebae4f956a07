"""Works the grid and the newest green commit out again, from the master's database and the planted faults."""

from collections import Counter
from collections.abc import Callable

from harness import expect, fetch_all, fetch_json
from master import Result, watched_projects
from truth import Truth

CauseOf = Callable[[str, Result], str | None]


def good_places(truth: Truth, builder: str, cause_of: CauseOf) -> set[int]:
    passed_at: dict[int, bool] = {}
    for result in truth.results[builder]:
        if (cause := cause_of(builder, result)) != "infra":
            passed_at[truth.place[result.revision]] = cause in (None, "flaky")
    tried = sorted(passed_at)
    good = {place for place in tried if passed_at[place]}
    for earlier, later in zip(tried, tried[1:]):
        if passed_at[earlier] and passed_at[later]:
            good.update(range(earlier, later))
    projects = watched_projects(truth.master, truth.results[builder][-1])
    for place, change in enumerate(truth.changes):
        if place - 1 in good and place not in passed_at and projects.isdisjoint(file.split("/")[0] for file in change.files):
            good.add(place)
    return good


def newest_green(truth: Truth, good: dict[str, set[int]], builders: list[str]) -> str | None:
    places = set.intersection(*(good[builder] for builder in builders))
    return truth.changes[max(places)].revision if places else None


def check_grid_and_green(url: str, truth: Truth, tally: Counter[str]) -> None:
    """With fleetwatch's own causes they must be equal. `tally` counts how often they are with the planted ones, too."""
    verdicts = {(row["builder"], row["number"]): row["cause"] for row in fetch_all(url, "failures")}

    def as_judged(builder: str, result: Result) -> str | None:
        return verdicts[builder, result.number] if result.failed else None

    families: dict[str, list[str]] = {}
    for row in fetch_json(f"{url}/api/v1/builders")["builders"]:
        if truth.results[row["name"]] and row["state"] != "inactive":
            families.setdefault(row["family"], []).append(row["name"])
    everyone = [name for names in families.values() for name in names]
    judged = {name: good_places(truth, name, as_judged) for name in everyone}
    planted = {name: good_places(truth, name, lambda _, result: truth.cause(result)) for name in everyone}
    wrong = []
    for query, names in [("", everyone)] + [("builders=" + ",".join(names[:40]), names[:40]) for names in families.values()]:
        green = fetch_json(f"{url}/api/v1/green?{query}")["revision"]
        if green != newest_green(truth, judged, names):
            wrong.append(f"green for {query}")
        tally["green commits"] += 1
        tally["green as planted"] += green == newest_green(truth, planted, names)
        tally["green but not good"] += bool(green) and any(truth.place[green] not in planted[name] for name in names)
        if not query:
            continue
        grid = fetch_json(f"{url}/api/v1/commits?{query}")
        if [row["revision"] for row in grid["rows"]] != [change.revision for change in truth.changes[::-1][:50]]:
            wrong.append(f"the rows for {query}")
        for index, name in enumerate(column["name"] for column in grid["columns"]):
            newest = {result.revision: result for result in truth.results[name]}
            for row in grid["rows"]:
                cell, result = row["cells"][index], newest.get(row["revision"])
                shown = cell["build"] and (cell["build"]["number"], cell["build"]["cause"])
                if shown != (result and (result.number, as_judged(name, result))) or cell["is_good"] != (truth.place[row["revision"]] in judged[name]):
                    wrong.append(f"{name} at {row['revision']}")
                if result:
                    tally["builds in the grid"] += 1
                    tally["coloured as planted"] += shown[1] == truth.cause(result)
                    tally["broken by a commit"] += truth.cause(result) == "commit"
                    tally["of those, in a band"] += truth.cause(result) == "commit" and cell["is_in_a_band"]
                    tally["passes in a band"] += not result.failed and cell["is_in_a_band"]
    expect("the grid and the green commit equal a computation from the master", wrong[:10], [])
