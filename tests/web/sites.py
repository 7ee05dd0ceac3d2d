"""Runs to look at, and a viewer of each on a free loopback port."""

import threading
from contextlib import contextmanager

import httpx

from crosscam.matching.records import CameraLink, Link, Matching
from crosscam.store import Coverage
from crosscam.web.server import open_viewer
from tests.store.sites import update, whole, write_site

SCRIPT, FORMULA, PATH = '<script>document.title="run"</script>', "=1+1", "../in & out"
CAMERAS = [SCRIPT, FORMULA, PATH]
PAGES = ["/", "/identities", "/identities/1", "/search", "/search?like=1", "/map", "/docs"]


def write_busy_site(folder):
    """Person 1, once also called 99, passes all three cameras. Cars 2 to 60 pass the last, one a second."""
    walk = [update(camera, frames=range(30 * n, 30 * n + 10)) for n, camera in enumerate(CAMERAS)]
    cars = [update(PATH, n, range(10 * n + 100, 10 * n + 105), label="car") for n in range(2, 61)]
    matching = Matching(
        [whole(each, 1) for each in walk] + [whole(car, car.track) for car in cars],
        [Link(0, 1, 0.97, {"appearance": 4.5, "prior": -1.0}), Link(1, 2, 0.6, {"transit": 0.4})],
        {99: 98, 98: 1},
        [CameraLink(SCRIPT, FORMULA, False, 5, 2.1), CameraLink(FORMULA, PATH, True, 3, -1.0)],
    )
    coverage = [Coverage(camera, 0, 800, 0, 80) for camera in CAMERAS]
    write_site(folder, walk + cars, matching, coverage=coverage, cameras=CAMERAS, status="finished")
    return folder


@contextmanager
def viewing(folder, token=None):
    """Gives a client of the viewer."""
    with open_viewer(folder, "127.0.0.1", 0, token, open_vocabulary=False) as viewer:
        thread = threading.Thread(target=viewer.run)
        thread.start()
        try:
            with httpx.Client(base_url=viewer.url, timeout=None, trust_env=False) as client:
                yield client
        finally:
            viewer.server.should_exit = True
            thread.join()
