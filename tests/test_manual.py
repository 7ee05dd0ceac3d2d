"""The README's commands and the example configs, run as written but for the detector and the addresses."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from PIL import Image

from tests.footage import BLUE, RED, Blob, draw, write_clip
from tests.programs import free_port

CHECKOUT = Path(__file__).parents[1]
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
PEOPLE = [Blob(RED, (40, 150), (280, 150)), Blob(BLUE, (280, 190), (40, 190))]


def commands(path, program):
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".md":
        lines = re.findall(rf"^{program} .*", "".join(re.findall(r"```sh\n(.*?)```", text, re.S)), re.M)
    else:
        lines = re.findall(rf"(?<=  ){program} .*", text)
    assert lines
    return lines


@pytest.fixture
def follow(standins, tmp_path):
    def follow(line):
        arguments = shlex.split(line)[1:]
        command = [sys.executable, "-m", "crosscam", *arguments]
        if arguments[0] == "serve":
            with subprocess.Popen([*command, "--port", "0"], cwd=tmp_path, stdout=subprocess.PIPE) as viewer:
                try:
                    address = re.search(r"http://\S+", viewer.stdout.readline().decode())[0]
                    return httpx.get(address, trust_env=False).raise_for_status().text
                finally:
                    viewer.terminate()
        if arguments[0] == "run":
            command += ["--detector", standins.detector, "--duration", "4"]
        finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert finished.returncode == 0, finished.stderr
        return finished.stdout

    return follow


def frames_read(folder):
    return json.loads((folder / "run.json").read_bytes())["frames"]


@pytest.fixture
def camera_address(rtsp_server, tmp_path):
    rtsp_server.publish("camera", write_clip(tmp_path / "camera.mp4", PEOPLE))
    return rtsp_server.url("camera")


def test_the_readme_on_recordings(follow, tmp_path):
    for camera in ("gate", "yard"):
        write_clip(tmp_path / f"{camera}.mp4", PEOPLE)
    Image.fromarray(draw(PEOPLE[:1], 1.0)).save(tmp_path / "photo.jpg")
    for line in commands(PAGES[0], "crosscam"):
        if "rtsp:" not in line:
            printed = follow(line)
            assert "gate" in printed or line.split()[1] in ("run", "doctor")
    assert (tmp_path / "runs/monday/annotated/gate.mp4").exists()


def test_the_readme_on_live_cameras(follow, camera_address, tmp_path):
    (line,) = (line for line in commands(PAGES[0], "crosscam") if "rtsp:" in line)
    follow(re.sub(r"rtsp://\S+", camera_address, line))
    assert frames_read(tmp_path / "runs/live")


def test_the_readme_names_real_make_targets():
    for line in commands(PAGES[0], "make"):
        target = shlex.split(line, comments=True)[1]
        subprocess.run(["make", "--dry-run", target], cwd=CHECKOUT, check=True, capture_output=True)


@pytest.mark.parametrize(
    ("name", "videos"),
    [
        ("recorded", ["gate.mp4", "yard/20250317_080001.mp4", "tower.mkv"]),
        ("calibrated", ["../../hall.mp4", "../../lobby.mp4", "../../street.mp4"]),
    ],
)
def test_example_configs_for_recordings(follow, tmp_path, name, videos):
    (tmp_path / "configs/footage/yard").mkdir(parents=True)
    for video in videos:
        write_clip(tmp_path / "configs/footage" / video, PEOPLE)
    config = tmp_path / f"configs/{name}.yaml"
    config.write_bytes((CHECKOUT / "configs" / config.name).read_bytes())
    for line in commands(config, "crosscam"):
        follow(line)
    assert frames_read(next(tmp_path.glob("runs/*")))


def test_the_example_config_for_live_cameras(follow, camera_address, tmp_path, monkeypatch):
    text = (CHECKOUT / "configs/rtsp.yaml").read_text(encoding="utf-8")
    # The test server has its own address and login, and speaks only TCP.
    text = re.sub(r"(?m)^ +(username|password|transport):.*\n", "", text)
    text = re.sub(r"(?<=source: )rtsp://\S+", camera_address, text).replace("9410", str(free_port()))
    monkeypatch.setenv("LOBBY_URL", camera_address)
    config = tmp_path / "configs/rtsp.yaml"
    config.parent.mkdir()
    config.write_text(text, encoding="utf-8")
    follow(*commands(config, "crosscam"))
    assert frames_read(tmp_path / "runs/site")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if heading:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
