"""Holds the grid and the newest green commit against the master's database and the planted faults."""

from collections import Counter

from harness import expect, fetch_json
from master import watched_projects
from truth import Truth

MOST_COLUMNS = 40


def broken_places(truth: Truth, builder: str) -> set[int]:
    """From each planted culprit to the last commit at which the builder showed its fault."""
    places: set[int] = set()
    for fault in truth.guilty.values():
        shown = [truth.place[result.revision] for name, result in fault.builds if name == builder]
        if shown and fault.culprit:
            places.update(range(truth.place[fault.culprit], max(shown) + 1))
    return places


def has_built(truth: Truth, builder: str, place: int) -> bool:
    """Whether it has a result with the commit at `place`, or with the last one before that which starts it."""
    results = truth.results[builder]
    projects = watched_projects(truth.master, results[-1])
    unbuilt = truth.changes[max(truth.place[result.revision] for result in results) + 1:place + 1]
    return all(projects.isdisjoint(file.split("/")[0] for file in change.files) for change in unbuilt)


def has_evidence_for_green(truth: Truth, names: list[str], broken: dict[str, set[int]]) -> bool:
    """Whether an unbroken commit lies between the first and the last pass of each. In a short history, often none does."""
    passes = [[truth.place[result.revision] for result in truth.results[name] if not result.failed] for name in names]
    if not all(passes):
        return False
    shared = range(max(map(min, passes)), min(map(max, passes)) + 1)
    return any(all(place not in broken[name] for name in names) for place in shared)


def check_grid_and_green(url: str, truth: Truth, tally: Counter[str]) -> None:
    families: dict[str, list[str]] = {}
    for row in fetch_json(f"{url}/api/v1/builders")["builders"]:
        if truth.results[row["name"]] and row["state"] != "inactive":
            families.setdefault(row["family"], []).append(row["name"])
    broken = {name: broken_places(truth, name) for names in families.values() for name in names}
    wrong = []
    for family, members in families.items():
        names = members[:MOST_COLUMNS]
        query = "builders=" + ",".join(names)
        is_possible = has_evidence_for_green(truth, names, broken)
        tally["green possible"] += is_possible
        if green := fetch_json(f"{url}/api/v1/green?{query}")["revision"]:
            tally["green named"] += is_possible
            place = truth.place[green]
            wrong += [f"green for {family} on {name}" for name in names if place in broken[name] or not has_built(truth, name, place)]
        grid = fetch_json(f"{url}/api/v1/commits?{query}")
        if [row["revision"] for row in grid["rows"]] != [change.revision for change in truth.changes[::-1][:50]]:
            wrong.append(f"the rows for {family}")
        for index, name in enumerate(column["name"] for column in grid["columns"]):
            newest = {result.revision: result for result in truth.results[name]}
            for row in grid["rows"]:
                cell, result = row["cells"][index], newest.get(row["revision"])
                shown = cell["build"] and (cell["build"]["number"], cell["build"]["cause"] is not None)
                if shown != (result and (result.number, result.failed)):
                    wrong.append(f"the build of {name} at {row['revision']}")
                if cell["is_good"] and truth.place[row["revision"]] in broken[name]:
                    wrong.append(f"{name} is called good at {row['revision']}")
    expect("no green commit or good cell holds a planted breakage, and the grid has the master's builds", wrong[:10], [])
    expect("four in five of the families that can have a green commit have one", 5 * tally["green named"] >= 4 * tally["green possible"], True)
