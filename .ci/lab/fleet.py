"""A real Buildbot master and its workers, each a process of its own, and the faults that a worker can be given."""

import fcntl
import json
import os
import secrets
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from urllib.request import Request

from harness import fetch, fetch_json, free_port, wait_for

HERE = Path(__file__).resolve().parent
PACKAGES = ["buildbot==4.3.0", "buildbot-www==4.3.0", "buildbot-worker==4.3.0", "lit==23.1.8"]
# A worker's PATH holds these and nothing else, so a tool that is taken away is not found elsewhere.
TOOLS = "ar as bash c++ cmake cp echo flock git ld lit ninja ranlib rm sh uname".split()

RELEASE = "c++-release"
DEBUG = "debug"
ASAN = "asan"
WORKER_OF = {RELEASE: "worker-1", DEBUG: "worker-2", ASAN: "worker-3"}


def install_packages() -> Path:
    """Returns the `bin` folder of a cached venv that has exactly `PACKAGES`."""
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    venv = cache / "fleetwatch-buildbot4"
    receipt = venv / "installed.txt"
    wanted = "\n".join(PACKAGES)
    if not receipt.exists() or receipt.read_text() != wanted:
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        subprocess.run([venv / "bin/pip", "install", "-q", *PACKAGES], check=True)
        receipt.write_text(wanted)
    return venv / "bin"


class Daemon:
    """A master or a worker, which can be stopped and started again."""

    def __init__(self, program: Path, folder: Path, environment: dict[str, str]) -> None:
        self.program = program
        self.folder = folder
        self.environment = environment
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        command = [str(self.program), "start", "--nodaemon"]
        self.process = subprocess.Popen(command, cwd=self.folder, env=self.environment, stdout=subprocess.DEVNULL)

    def stop(self) -> bool:
        """Sends SIGTERM, and returns whether that was enough."""
        if self.process is None:
            return True
        self.process.terminate()
        try:
            self.process.wait(timeout=30)
        except subprocess.TimeoutExpired:
            self.kill()
            return False
        return True

    def kill(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.wait()


class Worker(Daemon):
    """Its folder stands for a machine: it is the HOME of its builds, and holds their tools and their store."""

    def __init__(self, programs: Path, folder: Path, master_port: int, password: str) -> None:
        environment = {
            "HOME": str(folder),
            "PATH": str(folder / "bin"),
            "LANG": "C.UTF-8",
            # The leak check needs ptrace, which containers often forbid.
            "ASAN_OPTIONS": "detect_leaks=0",
        }
        super().__init__(programs / "buildbot-worker", folder, environment)
        master = f"127.0.0.1:{master_port}"
        subprocess.run([self.program, "create-worker", "--quiet", folder, master, folder.name, password], check=True)
        (folder / "store").mkdir()
        (folder / "bin").mkdir()
        for tool in TOOLS:
            found = shutil.which(tool, path=f"{programs}:{os.environ['PATH']}")
            if found is None:
                raise SystemExit(f"the lab needs {tool}")
            (folder / "bin" / tool).symlink_to(found)

    @contextmanager
    def full_store(self) -> Iterator[None]:
        """The kernel answers every write to /dev/full with ENOSPC. Unlike a small mount, it needs no privileges."""
        published = self.folder / "store/tally"
        published.unlink()
        published.symlink_to("/dev/full")
        yield
        published.unlink()

    @contextmanager
    def without(self, tool: str) -> Iterator[None]:
        link = self.folder / "bin" / tool
        target = link.readlink()
        link.unlink()
        yield
        link.symlink_to(target)

    @contextmanager
    def holding(self, lock: str) -> Iterator[None]:
        """Makes a build wait wherever it takes this lock."""
        with (self.folder / lock).open("w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield


class Master(Daemon):
    def __init__(self, programs: Path, folder: Path, repository: Path, config: str, worker_of: dict[str, str]) -> None:
        super().__init__(programs / "buildbot", folder, {"PATH": os.environ["PATH"]})
        self.worker_count = len(worker_of)
        web_port = free_port()
        self.url = f"http://127.0.0.1:{web_port}"
        self.worker_port = free_port()
        self.password = secrets.token_hex()
        settings = {
            "web_port": web_port,
            "worker_port": self.worker_port,
            "password": self.password,
            "worker_of": worker_of,
            "repository": str(repository),
            "annotated_script": str(HERE / "annotated.sh"),
        }
        subprocess.run([self.program, "create-master", "--quiet", folder], check=True)
        shutil.copy(HERE / config, folder / "master.cfg")
        shutil.copy(HERE / "annotate.py", folder)
        (folder / "settings.json").write_text(json.dumps(settings))

    def get(self, collection: str, query: str = "") -> list[Any]:
        reply = fetch_json(f"{self.url}/api/v2/{collection}?{query}")
        return list(reply[collection.split("/")[-1]])

    def wait_for_workers(self) -> None:
        def all_connected() -> bool:
            connected = [worker for worker in self.get("workers") if worker["connected_to"]]
            return len(connected) == self.worker_count

        wait_for("the workers to connect", all_connected)

    def wait_for_first_poll(self) -> None:
        """The poller takes the first commit that it sees as already known, so nothing may land before then."""
        wait_for("the first poll of the repository", lambda: list(self.folder.glob("gitpoller-work/refs/buildbot/*/*")))

    def build(self, builder: str, number: int) -> Any:
        """The build, or None if it has not started."""
        ids = {row["name"]: row["builderid"] for row in self.get("builders")}
        builds = self.get("builds", f"builderid={ids[builder]}&number={number}")
        return builds[0] if builds else None

    def wait_for_result(self, builder: str, number: int) -> int:
        def ended() -> Any:
            builds = self.get("builds", f"buildid={started['buildid']}&complete=true")
            return builds[0] if builds else None

        started = wait_for(f"{builder} to start build {number}", lambda: self.build(builder, number))
        return int(wait_for(f"{builder} to end build {number}", ended)["results"])

    def wait_for_step(self, builder: str, number: int, step: str) -> None:
        def has_begun() -> bool:
            steps = self.get(f"builds/{started['buildid']}/steps")
            return any(row["name"] == step and self.get(f"steps/{row['stepid']}/logs") for row in steps)

        started = wait_for(f"{builder} to start build {number}", lambda: self.build(builder, number))
        wait_for(f"{builder} to reach {step}", has_begun)

    def output(self, builder: str, number: int) -> str:
        """The logs of a build's first failed step, or else of its last step."""
        steps = self.get(f"builds/{self.build(builder, number)['buildid']}/steps")
        step = next((row for row in steps if row["results"]), steps[-1])
        logs = self.get(f"steps/{step['stepid']}/logs")
        return "\n".join(fetch(f"{self.url}/api/v2/logs/{log['logid']}/raw") for log in logs)

    def rebuild(self, builder: str, number: int) -> None:
        url = f"{self.url}/api/v2/builds/{self.build(builder, number)['buildid']}"
        call = {"jsonrpc": "2.0", "id": 1, "method": "rebuild", "params": {}}
        fetch(Request(url, json.dumps(call).encode(), {"Content-Type": "application/json"}))


@contextmanager
def running_fleet(
    folder: Path, repository: Path, config: str = "master.cfg", worker_of: dict[str, str] = WORKER_OF
) -> Iterator[tuple[Master, dict[str, Worker]]]:
    """Yields the master and each builder's worker, ready to build."""
    programs = install_packages()
    with ExitStack() as cleanup:
        master = Master(programs, folder / "master", repository, config, worker_of)
        cleanup.callback(master.stop)
        master.start()
        workers = {}
        for builder, name in worker_of.items():
            worker = Worker(programs, folder / name, master.worker_port, master.password)
            cleanup.callback(worker.stop)
            worker.start()
            workers[builder] = worker
        master.wait_for_workers()
        master.wait_for_first_poll()
        yield master, workers
