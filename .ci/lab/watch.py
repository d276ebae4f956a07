"""Runs fleetwatch on the lab, and tells what it has said since the last look."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

from harness import fetch, fetch_json, serving, wait_for
from webhook import receiving

SOURCE = "lab"
# Only a run in which a message is missing waits this long.
MESSAGE_PATIENCE = 15

Key = TypeVar("Key")
Value = TypeVar("Value")


class Build(NamedTuple):
    builder: str
    number: int

    def __repr__(self) -> str:
        return f"{self.builder} #{self.number}"


class Verdict(NamedTuple):
    cause: str
    kind: str
    suspects: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return " ".join([f"{self.cause}/{self.kind}", *(revision[:7] for revision in self.suspects)])


class Incident(NamedTuple):
    verdict: Verdict
    builders: set[str]
    is_open: bool


class Message(NamedTuple):
    type: str
    # None in a message about the source.
    verdict: Verdict | None = None


@dataclass
class News:
    """All that is new or different since the last look. None stands for something that has gone."""

    verdicts: dict[Build, Verdict | None]
    incidents: dict[int, Incident | None]
    # Each comes with its incident's id.
    messages: list[tuple[Message, int | None]]


def verdict_of(row: Any) -> Verdict:
    return Verdict(row["cause"], row["kind"], tuple(row["suspects"]))


def incident_of(row: Any) -> Incident:
    return Incident(verdict_of(row), set(row["builders"]), row["resolved_at"] is None)


def message_of(body: Any) -> tuple[Message, int | None]:
    if body["type"].startswith("incident."):
        return Message(body["type"], verdict_of(body["data"])), body["data"]["id"]
    return Message(body["type"]), None


def differences(old: dict[Key, Value], new: dict[Key, Value]) -> dict[Key, Value | None]:
    return {key: new.get(key) for key in old | new if old.get(key) != new.get(key)}


class Watch:
    def __init__(self, binary: str, settings: list[str], url: str, inbox: list[Any]) -> None:
        self.binary = binary
        self.settings = settings
        self.url = url
        self.inbox = inbox
        self.seen_verdicts: dict[Build, Verdict] = {}
        self.seen_incidents: dict[int, Incident] = {}
        self.seen_messages = 0

    def source(self) -> Any:
        return fetch_json(f"{self.url}/api/v1/status")["sources"][0]

    def failures(self) -> dict[Build, Any]:
        rows = fetch_json(f"{self.url}/api/v1/failures")["failures"]
        return {Build(row["builder"], row["number"]): row for row in rows}

    def incidents(self) -> dict[int, Any]:
        rows = fetch_json(f"{self.url}/api/v1/incidents")["incidents"]
        return {row["id"]: row for row in reversed(rows)}

    def states(self) -> dict[str, str]:
        rows = fetch_json(f"{self.url}/api/v1/builders")["builders"]
        return {row["name"]: row["state"] for row in rows}

    def page(self, build: Build) -> str:
        return fetch(f"{self.url}/builders/{SOURCE}/{quote(build.builder)}/{build.number}")

    def explain(self, url: str) -> Verdict:
        output = subprocess.check_output([self.binary, "explain", "--json", url, *self.settings])
        return verdict_of(json.loads(output))

    def save_database(self, file: Path) -> None:
        subprocess.run([self.binary, "backup", file, *self.settings], check=True)

    def wait_for_polls(self, count: int) -> None:
        wanted = self.source()["polls"] + count
        wait_for("fleetwatch to poll", lambda: self.source()["polls"] >= wanted)

    def wait_for_message(self, type: str) -> None:
        wait_for(type, lambda: any(body["type"] == type for body in self.inbox[self.seen_messages :]))

    def wait_for_messages(self, count: int) -> None:
        """Waits for `count` new messages, and for any others that are queued. The caller reports what is missing."""

        def have_come() -> bool:
            return len(self.inbox) >= self.seen_messages + count or time.monotonic() > deadline

        def none_is_queued() -> bool:
            metrics = fetch(f"{self.url}/metrics").splitlines()
            return all(float(line.split()[-1]) == 0 for line in metrics if 'state="pending"' in line)

        deadline = time.monotonic() + MESSAGE_PATIENCE
        wait_for("messages", have_come)
        wait_for("the queue of messages to empty", none_is_queued)

    def news(self) -> News:
        verdicts = {build: verdict_of(row) for build, row in self.failures().items()}
        incidents = {number: incident_of(row) for number, row in self.incidents().items()}
        messages = [message_of(body) for body in self.inbox[self.seen_messages :]]
        news = News(differences(self.seen_verdicts, verdicts), differences(self.seen_incidents, incidents), messages)
        self.seen_verdicts = verdicts
        self.seen_incidents = incidents
        self.seen_messages += len(messages)
        return news


@contextmanager
def watching(binary: str, master: str, folder: Path) -> Iterator[Watch]:
    with receiving() as (webhook, inbox):
        config = folder / "fleetwatch.toml"
        # The lab plays a bad week in two minutes, and checks each message.
        timing = 'wait = "0s"\ngrace = "0s"\nburst = 100'
        config.write_text(f'[[webhook]]\nname = "lab"\nkind = "json"\nurl = "{webhook}"\n{timing}\n')
        settings = ["--config", str(config), "--source", f"{SOURCE}={master}/#/builders"]
        settings += ["--database", str(folder / "fleetwatch.db"), "--poll-every", "200ms", "--request-rate", "100"]
        with serving([binary, *settings], folder) as url:
            yield Watch(binary, settings, url, inbox)
