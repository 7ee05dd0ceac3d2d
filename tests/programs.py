"""The real programs that some tests run against."""

import os
import shutil
import socket
import sys
import time
from pathlib import Path

import pytest

_HOW_TO_GET = {
    "mediamtx": "micromamba install -c conda-forge mediamtx",
    "ffmpeg": "apt install ffmpeg",
    "mosquitto": "apt install mosquitto",
    "mosquitto_passwd": "apt install mosquitto",
    "chromium": "apt install chromium",
    "openssl": "apt install openssl",
}


def find(program):
    # Only root has /usr/sbin on its PATH. The last folder is where .ci/run installs.
    folders = [os.environ["PATH"], "/usr/sbin", str(Path(sys.prefix, "mediamtx/bin"))]
    return shutil.which(program, path=os.pathsep.join(folders))


def need(program):
    """Its path. Without it the test is skipped, or fails if CROSSCAM_NEED_PROGRAMS is set."""
    if path := find(program):
        return path
    end = pytest.fail if os.environ.get("CROSSCAM_NEED_PROGRAMS") else pytest.skip
    return end(f"{program} is not installed; get it with `{_HOW_TO_GET[program]}`, or run .ci/run")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, seconds=60):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.02)
    return value


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
