#!/usr/bin/env python3
"""Runs a binary's demo from an empty folder."""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import expect, fetch, serving

with TemporaryDirectory() as folder:
    began = time.monotonic()
    with serving([str(Path(sys.argv[1]).resolve()), "demo"], Path(folder)) as url:
        print(f"the demo had all of its history after {time.monotonic() - began:.1f} s")
        wall = fetch(f"{url}/wall")
        expect("the wall is simulated and has incidents", ["simulated" in wall, "incident infra" in wall], [True, True])
    expect("the demo leaves no files", list(Path(folder).iterdir()), [])
