"""Running programs."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CBOF = [sys.executable, "-m", "cbof"]


def need(available, reason):
    """Skip for want of a tool, except in CI, which installs them all."""
    if not available:
        (pytest.fail if os.environ.get("CBOF_SKIP_NOTHING") else pytest.skip)(f"needs {reason}")


def program(name, package):
    path = shutil.which(name, path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    need(path, f"{name} (Debian: {package})")
    return path


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, timeout=600, **options)
    assert done.returncode == 0, (done.stdout[-2000:] + done.stderr[-4000:]).decode(
        errors="replace"
    )
    return done.stdout


def cbof(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 300} | options
    return subprocess.run([*CBOF, *map(str, arguments)], text=True, errors="replace", **options)


def start(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.Popen([*CBOF, *map(str, arguments)], text=True, **options)


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def assert_refused(done, *words):
    """One line that names the cause, and a failing exit."""
    assert done.returncode > 0
    (line,) = done.stderr.splitlines()
    assert line.startswith("cbof: ")
    assert all(word in line for word in words), line


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value
