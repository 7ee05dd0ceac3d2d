"""The viewer in a real Chromium."""

import re
import signal
import subprocess
import sys

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from crosscam.live.previews import CameraHealth, PreviewWriter
from crosscam.web.api import MAX_UPLOAD_BYTES
from tests.footage import BLUE, RED, Blob, frames
from tests.programs import need, wait_until
from tests.standins import picture
from tests.store.sites import write_site
from tests.web.sites import CAMERAS, FORMULA, PAGES, SCRIPT, viewing, write_busy_site

PATIENCE_MS = 120_000
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def browser():
    chromium = need("chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium) as browser:
        yield browser


@pytest.fixture
def page(browser):
    """Fails the test if a script breaks, or a page tries to load what its policy forbids."""
    faults = []
    with browser.new_page(viewport=DESKTOP) as page:
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        yield page
    assert not faults


def at(client, path):
    return str(client.base_url.join(path))


def has_loaded(page, selector):
    expect(page.locator(selector).first).not_to_have_js_property("naturalWidth", 0)


@pytest.mark.parametrize(("size", "scheme"), [(DESKTOP, "light"), (PHONE, "dark")])
def test_every_page_fits_loads_only_its_own_and_keeps_names_as_text(page, busy, size, scheme):
    page.set_viewport_size(size)
    page.emulate_media(color_scheme=scheme)
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    for path in PAGES:
        assert page.goto(at(busy, path)).ok
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], path
        assert page.locator("script").count() == 1
        assert path == "/docs" or all(name in page.text_content("main") for name in CAMERAS), path
    assert all(url.startswith(at(busy, "/")) for url in asked)
    red = re.search(r"\d+", page.evaluate("getComputedStyle(document.body).backgroundColor"))[0]
    assert (int(red) < 128) == (scheme == "dark")


def test_an_empty_run_says_so(page, tmp_path):
    write_site(tmp_path, [], cameras=["gate"], status="finished")
    with viewing(tmp_path) as client:
        for path, words in {"/": "No sightings", "/identities": "No identities", "/map": "No links"}.items():
            page.goto(at(client, path))
            assert words in page.text_content("main")


def test_the_keyboard_leads_from_the_cameras_to_a_routes_csv(page, busy):
    def press(words):
        for _ in range(40):
            page.keyboard.press("Tab")
            if words in page.evaluate(
                "document.activeElement.matches('a') ? document.activeElement.text : ''"
            ):
                return page.keyboard.press("Enter")
        pytest.fail(f"Tab never reaches {words}")

    page.goto(at(busy, "/"))
    with page.expect_navigation():
        press("1 identity")
    assert page.input_value("[name=camera]") == SCRIPT
    with page.expect_navigation():
        press("person 1")
    assert page.locator(".confidence").all_text_contents() == ["97%", "60%"]
    assert "appearance +4.5" in page.text_content(".stops")
    has_loaded(page, ".stops img")
    with page.expect_download() as download:
        press("Download CSV")
    assert download.value.suggested_filename == "identity-1.csv"


def test_filters_outlast_paging_and_an_old_number_leads_to_the_new(page, busy):
    page.goto(at(busy, "/identities"))
    page.get_by_label("Class").select_option("car")
    page.get_by_role("button", name="Show").click()
    expect(page.locator("h1")).to_have_text("Identities 59")
    page.get_by_text("Next").click()
    expect(page.locator(".tile")).to_have_count(11)
    page.get_by_label("An identity's number").fill("99")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("person 1")
    expect(page.get_by_text("Identity 99 was merged")).to_be_visible()


def test_search_by_dropped_photo_by_box_and_by_sentence(page, blobs, tmp_path):
    scene = picture([((40, 40, 90, 180), RED), ((220, 80, 250, 160), BLUE)])
    Image.fromarray(scene).save(tmp_path / "scene.png")
    page.goto(at(blobs, "/search?like=1"))
    expect(page.locator(".like")).to_be_visible()
    expect(page.locator(".warning")).to_contain_text("No likely match")
    carried = page.evaluate_handle(
        """bytes => {
            const carried = new DataTransfer();
            carried.items.add(new File([new Uint8Array(bytes)], "scene.png"));
            return carried;
        }""",
        list((tmp_path / "scene.png").read_bytes()),
    )
    page.dispatch_event("main", "drop", {"dataTransfer": carried})
    has_loaded(page, "#preview")
    expect(page.locator(".like")).to_have_count(0)
    expect(page.locator(".tile").first).to_contain_text("gate")
    page.locator(".box[aria-pressed=false]").press("Enter")
    expect(page.locator(".tile").first).to_contain_text("yard")
    expect(page.locator(".box[aria-pressed=true]")).to_be_focused()
    page.get_by_label("Describe a person or a vehicle").fill("a red dress, <b>juggling")
    page.keyboard.press("Enter")
    expect(page.locator(".warning")).to_contain_text("juggling")
    expect(page.locator(".found")).to_contain_text("with SSAN alone")
    expect(page.locator(".tile").first).to_contain_text("gate")


def test_a_bad_file_is_refused_in_words(page, busy, tmp_path):
    page.goto(at(busy, "/search"))
    for size, words in ((100, "not a picture"), (MAX_UPLOAD_BYTES + 1, "larger than 30 MB")):
        (tmp_path / "photo.jpg").write_bytes(bytes(size))
        page.set_input_files("#photo", tmp_path / "photo.jpg")
        expect(page.get_by_role("alert")).to_contain_text(words)


def test_a_live_run_shows_health_and_pictures_whose_boxes_lead_to_routes(page, tmp_path):
    up = CameraHealth(up=True, fps=10, lag_s=0.1, dropped=0, reconnects=0)
    frame = next(frames(SCRIPT, [Blob(RED)]))
    with viewing(write_busy_site(tmp_path)) as client, PreviewWriter(tmp_path) as writer:
        writer.report({SCRIPT: up, FORMULA: up})
        wait_until(lambda: client.get("/api/site").json()["status"] == "live")
        page.goto(at(client, "/"))
        down = up.model_copy(update={"up": False, "error": "<timed out>"})
        writer.report({SCRIPT: up.model_copy(update={"overloaded": True}), FORMULA: down})
        box = page.get_by_role("link", name="person 1", exact=True).and_(page.locator(".box"))
        wait_until(lambda: writer.show(frame, lambda: [(1, "person", (10, 10, 90, 200))]) or box.count())
        has_loaded(page, ".screen img")
        expect(page.locator(".cameras section").first).to_contain_text("<timed out>")
        expect(page.get_by_text("Overloaded")).to_have_count(1)
        box.click()
        expect(page.locator("h1")).to_have_text("person 1")


def test_another_sites_page_is_refused(page, busy, tmp_path):
    write_site(tmp_path, [])
    with viewing(tmp_path) as other_site:
        page.goto(at(other_site, "/"))
        with page.expect_navigation() as navigation:
            page.evaluate("url => { location = url }", at(busy, "/identities"))
    assert navigation.value.status == 403


def test_the_installed_wheel_serves_and_stops_cleanly(page, installed_wheel, busy_folder, tmp_path):
    command = [sys.executable, "-m", "crosscam", "serve", busy_folder, "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, env=installed_wheel.env, cwd=tmp_path, **pipes) as process:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+", process.stdout.readline())[0]
            assert all(page.goto(url + path).ok for path in [*PAGES, "/search"])
            page.set_input_files("#photo", busy_folder / "site.db")
            expect(page.get_by_role("alert")).to_contain_text("not a picture")
        finally:
            process.send_signal(signal.SIGTERM)
        assert (process.stdout.read(), process.wait()) == ("", 0)
