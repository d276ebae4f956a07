"""Holds fleetwatch to the truth in a real lab: a Buildbot master, three workers and a small C++ project.

Run it as `python3 .ci/lab BINARY`. What happens there, and what must be said of it, is in story.py and rebuilds.py.
"""

import signal
import sys
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

# harness.py is one folder up.
sys.path.append(str(Path(__file__).resolve().parent.parent))

from checks import Checks
from fleet import running_fleet
from rebuilds import check_rebuilds
from repository import Repository
from stage import Stage
from story import tell
from watch import watching


def parse_options() -> Namespace:
    parser = ArgumentParser(prog=".ci/lab", description=__doc__)
    parser.add_argument("binary", type=Path, help="the fleetwatch to check")
    parser.add_argument("--keep", action="store_true", help="leave everything running at the end, until Ctrl-C")
    parser.add_argument("--save-database", type=Path, metavar="FILE", help="copy fleetwatch's database at the end")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    # Either signal unwinds the stack, which stops every process.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    checks = Checks()
    with ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(TemporaryDirectory(prefix="fleetwatch-lab-")))
        repository = Repository(folder)
        master, workers = cleanup.enter_context(running_fleet(folder, repository.origin))
        watch = cleanup.enter_context(watching(str(options.binary.resolve()), master.url, folder))
        print(f"fleetwatch is at {watch.url}/wall, and Buildbot at {master.url}", flush=True)
        try:
            tell(Stage(repository, master, workers, watch, checks))
            check_rebuilds(options.binary.resolve(), folder / "rebuilds", checks)
        except SystemExit as reason:
            checks.fail(f"the story cannot go on: {reason}")
        finally:
            checks.summarize()
        if options.save_database:
            watch.save_database(options.save_database)
        if options.keep:
            print(f"\nfleetwatch stays at {watch.url}/wall, and Buildbot at {master.url}, until Ctrl-C", flush=True)
            wait_for_interrupt()
    return 1 if checks.failures else 0


def wait_for_interrupt() -> None:
    try:
        signal.pause()
    except KeyboardInterrupt:
        pass


sys.exit(main())
