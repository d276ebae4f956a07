"""What the end-to-end checks share: free ports, waiting, and a running fleetwatch."""

import json
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

OPENER = build_opener(ProxyHandler({}))


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def fetch(request: str | Request) -> str:
    with OPENER.open(request, timeout=60) as reply:
        return str(reply.read().decode())


def fetch_json(request: str | Request) -> Any:
    return json.loads(fetch(request))


def fetch_all(url: str, name: str, query: str = "") -> list[Any]:
    """Every record of a paged list in the API."""
    records, path = [], f"/api/v1/{name}{query}"
    while path:
        page = fetch_json(url + path)
        records += page[name]
        path = page["next"]
    return records


def wait_for(what: str, check: Callable[[], Any], seconds: float = 120) -> Any:
    """Returns the first true value of `check`, which may fail to connect until then."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if value := check():
                return value
        except OSError:
            pass
        time.sleep(0.05)
    raise SystemExit(f"gave up waiting for {what}")


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise SystemExit(f"FAILED: {what}\n  found:  {found}\n  wanted: {wanted}")
    print(f"ok: {what}", flush=True)


@contextmanager
def running(command: list[str], folder: Path) -> Iterator[None]:
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    try:
        yield
    finally:
        process.terminate()
        process.wait()


@contextmanager
def serving(command: list[str], folder: Path) -> Iterator[str]:
    """Runs fleetwatch on a free port until it has caught up, and yields its URL."""
    address = f"127.0.0.1:{free_port()}"

    def has_caught_up() -> bool:
        source = fetch_json(f"http://{address}/api/v1/status")["sources"][0]
        return bool(source["polls"] and not source["backfilling"])

    with running([*command, "--listen", address], folder):
        wait_for("fleetwatch to catch up", has_caught_up)
        yield f"http://{address}"
