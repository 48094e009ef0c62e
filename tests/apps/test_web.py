"""The pages, in a real browser."""

import json
import socket
import threading
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import cv2
import numpy as np
import pytest
from filming import Film
from helpers import address_of, refusal, running, wait_for
from playwright.sync_api import expect

from pipeline import Detections, Frame, Pipeline, Settings, load_calibration, open_source
from pipeline.apps.web.live import LivePage
from pipeline.apps.web.server import Listener
from pipeline.core.assets import asset
from pipeline.geometry.fitting import from_scale
from pipeline.runtime.run import Run

direct = build_opener(ProxyHandler({})).open
expect.set_options(timeout=15_000)


def get(url, data=None, **headers):
    """The status and the body. With `data` it is a POST."""
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    try:
        with direct(Request(url, data, headers), timeout=20) as response:
            return response.status, response.read()
    except HTTPError as error:
        return error.code, error.read()


def post_settings(address, changes):
    return get(address + "/settings", json.dumps(changes).encode(), Content_Type="application/json")


def status_of(address):
    return json.loads(get(address + "/status")[1])


@contextmanager
def site_of(folder):
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture
def demo(demo_run, tmp_path):
    with running("demo", "--serve", "--port", 0, "-o", tmp_path / "run") as process:
        address = address_of(process)
        wait_for(lambda: status_of(address)["state"] == "playing")
        yield address


def on_screen(page, uv_px):
    script = """([u, v]) => {
        const at = new DOMPoint(u, v).matrixTransform(picture.getScreenCTM());
        return [at.x, at.y];
    }"""
    return page.evaluate(script, list(uv_px))


def test_the_live_page(demo, browser):
    page = browser.new_page(viewport={"width": 1400, "height": 900})
    requests = []
    errors = []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(demo)
    expect(page.locator("#state")).to_have_text("playing")
    page.click("#layer-trails")
    expect(page.locator("#layer-trails")).to_have_attribute("aria-pressed", "false")
    page.fill("#horizon", "2.4")
    expect(page.locator("#horizon-value")).to_have_text("2.4 s")

    page.click("#add-zone")
    page.fill("#name", "<b>x</b>")
    for corner in ((800, 400), (1100, 400), (1100, 600)):
        page.mouse.click(*on_screen(page, corner))
    page.click("#finish")
    expect(page.locator("#places li").nth(1)).to_contain_text("inside")
    assert page.locator("#places li span").nth(2).inner_text() == "<b>x</b>"
    assert not page.locator("b").count()
    zones = tomllib.loads(get(demo + "/zones.toml")[1].decode())["zones"]
    np.testing.assert_allclose(zones[1]["points_px"][2], (1100, 600), atol=2)

    expect(page.locator("#coverage")).to_contain_text("%")
    assert int(page.inner_text("#people")) > 5 and float(page.inner_text("#fps")) < 18
    shades = page.evaluate("new Set(map.getContext('2d').getImageData(0, 0, 620, 620).data).size")
    assert shades > 100
    assert sum("frame.jpg" in url for url in requests) > 15 and not errors
    assert all(url.removeprefix("blob:").startswith((demo, "data:")) for url in requests)
    page.close()


@pytest.fixture
def stepped():
    """A pipeline, its page's address, and a function that takes it on by one frame."""
    settings = Settings().changed({"server": {"port": 0}})
    ground = from_scale(0.02, (1280, 720))
    pipeline = Pipeline(settings, detector=lambda frame: Detections(), ground=ground)
    with (
        open_source(asset("demo/plaza.mp4")) as source,
        Listener(settings.server) as listener,
        LivePage(Run(pipeline, source, None), listener) as page,
    ):
        times_s = count(0, 0.4)

        def step():
            result = pipeline.step(Frame(np.zeros((720, 1280, 3), np.uint8), next(times_s)))
            page.write(result, pipeline.draw(result))

        yield pipeline, listener.address.rstrip("/"), step


def test_a_change_from_the_page_waits_in_the_queue_for_the_next_frame(stepped):
    pipeline, address, step = stepped
    step()
    # No frame comes, so the page stops waiting, and the change must outlive that.
    assert post_settings(address, {"overlay": {"boxes": False}})[0] == 200
    assert post_settings(address, {"overlay": {"ids": False}})[0] == 200
    assert post_settings(address, {"overlay": {"horizon_s": 99}})[0] == 400
    assert pipeline.settings.overlay == Settings().overlay
    step()
    shown = status_of(address)["settings"]["overlay"]
    assert (shown["boxes"], shown["ids"], shown["horizon_s"]) == (False, False, 4.8)


def test_the_page_is_answered_once_its_change_is_applied(stepped, monkeypatch):
    monkeypatch.setattr("pipeline.apps.web.live._CHANGE_WAIT_S", 60)
    pipeline, address, step = stepped
    zone = {"name": "Door", "points_px": [[0, 0], [99, 0], [99, 99]]}
    line = {"name": "Door", "points_px": [[0, 0], [99, 0]]}
    with ThreadPoolExecutor() as pool:
        first = pool.submit(post_settings, address, {"zones": [zone]})
        wait_for(lambda: pipeline._changes.qsize() == 1)
        same_name = pool.submit(post_settings, address, {"lines": [line]})
        wait_for(lambda: pipeline._changes.qsize() == 2)
        time.sleep(0.2)
        assert not first.done()
        step()
        assert (first.result()[0], same_name.result()[0]) == (200, 400)
    shown = status_of(address)["settings"]
    assert (len(shown["zones"]), len(shown["lines"])) == (1, 0)


def test_the_scores_are_read_only_on_the_pipelines_thread(stepped, monkeypatch):
    pipeline, address, step = stepped

    def scores():
        return {"thread": threading.get_ident()}

    monkeypatch.setattr(pipeline.forecaster, "scores", scores)
    step()
    step()
    assert status_of(address)["scores"] == scores()


def test_a_subscriber_gets_distributions_and_warnings_while_a_stalled_one_holds_nothing_up(demo):
    ticks = []
    warnings = []
    with socket.socket() as stalled, direct(demo + "/stream", timeout=20) as stream:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stalled.connect(("127.0.0.1", int(demo.rsplit(":", 1)[1])))
        stalled.sendall(b"GET /stream HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")
        started_s = time.monotonic()
        kind = None
        while len(ticks) < 15 or not warnings:
            field, _, value = stream.readline().decode().strip().partition(": ")
            if field == "data" and kind is None:
                ticks.append(json.loads(value))
            elif field == "data" and kind == "warning":
                warnings.append(json.loads(value))
            kind = value if field == "event" else None
    elapsed_s = time.monotonic() - started_s
    assert ticks[-1]["time_s"] - ticks[0]["time_s"] == pytest.approx(elapsed_s, abs=1)
    people = len(ticks[-1]["tracks"]["ids"])
    assert np.shape(ticks[-1]["forecasts"]["cov_m2"]) == (people, 20, 12, 2, 2)
    assert warnings[0]["name"] == "Emblem" and warnings[0]["probability"] >= 0.5


def test_another_website_can_neither_read_nor_change(demo, browser, tmp_path):
    page = browser.new_page()
    with site_of(tmp_path) as other:
        page.goto(other)
        outcome = page.evaluate(
            """async (address) => {
                const worked = (attempt) => attempt.then(() => true, () => false);
                const body = JSON.stringify({overlay: {boxes: false}});
                await worked(fetch(address + "/settings", {method: "POST", mode: "no-cors", body}));
                const frame = Object.assign(new Image(), {src: address + "/frame.jpg"});
                return [await worked(frame.decode()), await worked(fetch(address + "/status"))];
            }""",
            demo,
        )
    assert outcome == [False, False] and status_of(demo)["settings"]["overlay"]["boxes"]
    assert get(demo + "/frame.jpg", Host="rebound.example")[0] == 403
    assert post_settings(demo, {"overlay": {"blur": True}})[0] == 400


def test_other_addresses_need_a_token(small_clip, demo_run, browser, tmp_path):
    assert "STRIDECAST_TOKEN" in refusal(
        "demo", "--serve", "--host", "0.0.0.0", env={"STRIDECAST_TOKEN": ""}
    )
    token = "a-long-enough-token"
    with running(
        "demo", "--serve", "--port", 0, "-o", tmp_path, env={"STRIDECAST_TOKEN": token}
    ) as process:
        address = address_of(process)
        for given, status in (("", 401), ("wrong", 401), (token, 200)):
            assert get(address + "/status", Authorization=f"Bearer {given}")[0] == status
        assert "already in use" in refusal("demo", "--serve", "--port", address.rsplit(":", 1)[1])
        page = browser.new_page()
        page.goto(f"{address}/?token={token}")
        expect(page.locator("#state")).to_have_text("playing")
        assert token not in page.url + (tmp_path / "summary.json").read_text()
        page.close()


@pytest.mark.parametrize("mode", ["rectangle", "points"])
def test_calibration_by_clicking(browser, tmp_path, mode):
    truth = load_calibration(asset("demo/calibration.toml"))
    corners_m = np.array([[-6.0, -5], [6, -5], [6, 4], [-6, 4]])
    corners_px = truth.to_pixels(corners_m)
    with running(
        "calibrate", asset("demo/plaza.mp4"), "--port", 0, "-o", tmp_path / "own.toml"
    ) as process:
        page = browser.new_page(viewport={"width": 1700, "height": 900})
        page.goto(address_of(process))
        expect(page.locator("#verdict")).to_contain_text("Click 4 more")
        page.click(f"#mode-{mode}")
        for corner in (*corners_px[:3], corners_px[3] + 60):
            page.mouse.click(*on_screen(page, corner))
        typed = [12, "9,0"] if mode == "rectangle" else (corners_m - corners_m[0]).ravel()
        for field, value in zip(page.locator(f"#{mode} input").all(), typed, strict=True):
            field.fill(str(value))
        line = page.locator("#grid polyline").nth(8)
        before = line.get_attribute("points")
        page.mouse.down()
        page.mouse.move(*on_screen(page, corners_px[3]), steps=4)
        expect(line).not_to_have_attribute("points", before)
        page.mouse.up()
        page.click("#save")
        expect(page.locator("#verdict")).to_contain_text("Saved")
        assert process.wait(10) == 0
    centre_m = load_calibration(tmp_path / "own.toml").to_metres(np.array([[640.0, 360]]))
    np.testing.assert_allclose(centre_m, [[6, 5]], atol=0.1)


def test_the_annotated_video_plays_in_a_browser(demo_run, browser):
    page = browser.new_page()
    page.goto((demo_run / "annotated.mp4").as_uri())
    video = page.locator("video")
    video.evaluate("video => Object.assign(video, {muted: true}).play()")
    wait_for(lambda: video.evaluate("video => video.currentTime > 0.3"))
    assert video.evaluate("video => video.duration") == pytest.approx(12, abs=0.1)
    assert video.evaluate("video => video.videoWidth") == 1280
    page.close()


def test_the_page_of_a_camera_that_is_knocked_and_then_covered(plaza, browser):
    floor, _ = plaza.render([])
    floor = cv2.add(
        floor,
        cv2.resize(np.random.default_rng(0).integers(0, 60, (48, 64, 3), np.uint8), (640, 480)),
    )
    pipeline = Pipeline(detector=lambda _: Detections(), ground=plaza.ground)
    listener = Listener(Settings().changed({"server": {"port": 0}}).server)
    numbers = count(1)
    with listener, LivePage(Run(pipeline, Film([floor]), None), listener) as live:

        def show(image):
            number = next(numbers)
            result = pipeline.step(Frame(image, number / 2, number))
            live.write(result, pipeline.draw(result))

        address = listener.address.rstrip("/")
        knocked = np.roll(floor, -60, axis=1)
        for image in (floor, floor, knocked):
            show(image)
        zone = {"name": "Mat", "points_px": [[100, 200], [300, 200], [300, 400]]}
        assert post_settings(address, {"zones": [zone]})[0] == 200
        show(knocked)
        np.testing.assert_allclose(pipeline.settings.zones[0].points_px[0], (160, 200), atol=1.5)

        page = browser.new_page()
        page.goto(address)
        expect(page.locator("#places")).to_contain_text("0 inside")
        show(np.full_like(floor, 20))
        expect(page.locator("#state")).to_have_text("cannot see")
        expect(page.locator("#trouble")).to_contain_text("covered")
        expect(page.locator("#places")).to_contain_text("not known")
        expect(page.locator("#people")).to_have_text("\N{EN DASH}")
        page.close()
