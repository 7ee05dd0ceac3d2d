"""The live reader against a real server. Waits are for conditions, so a busy machine only slows them."""

import base64
import logging
import signal
import socket
import subprocess
import threading
import time
import traceback
from collections import defaultdict
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice, pairwise
from pathlib import Path

import av
import numpy as np
import pytest

from crosscam import SiteConfig
from crosscam.core.streams import parse_stream
from crosscam.outputs.warnings import Warner
from crosscam.video import feed, rtsp
from crosscam.video.live import LiveReader, describe_streams
from crosscam.video.reader import Reader
from crosscam.video.sources import find_recordings
from tests.footage import Blob, write_clip
from tests.programs import free_port, need, wait_until
from tests.rtsp import MARKER, PASSWORD, USER, RtspServer

FPS = 30
CODECS = ["libx264", "libx265"]


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """Two seconds, grainy enough that a frame fills several packets."""
    folder, noise = tmp_path_factory.mktemp("clips"), np.random.default_rng(0)
    return {
        codec: write_clip(
            folder / f"{codec}.mp4",
            [Blob(end_s=2)],
            2,
            FPS,
            codec=codec,
            options={"g": "15", "crf": "20", "sc_threshold": "0", "tune": "zerolatency"},
            alter=lambda image: image + noise.integers(0, 20, image.shape, np.uint8),
        )
        for codec in CODECS
    }


@pytest.fixture(scope="module")
def server(clips, tmp_path_factory):
    with RtspServer(tmp_path_factory.mktemp("server")) as server:
        for codec, clip in clips.items():
            server.publish(codec, clip)
        yield server


class Watch:
    """Takes batches until a condition holds, and keeps what came."""

    def __init__(self, reader):
        self.reader, self._batches = reader, iter(reader)
        self.frames, self.notices, self.ended = defaultdict(list), [], []

    def until(self, condition, each=lambda _: None):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, self.reader.status()
            batch = next(self._batches)
            for frame in batch.frames:
                self.frames[frame.camera].append(frame)
            self.notices += batch.notices
            self.ended += batch.ended
            each(batch)

    def take(self, count, *cameras, each=lambda _: None):
        wanted = {camera: len(self.frames[camera]) + count for camera in cameras}
        self.until(lambda: all(len(self.frames[camera]) >= wanted[camera] for camera in cameras), each)

    def reason(self, camera):
        def downs():
            return [notice.reason for notice in self.notices if notice.camera == camera and not notice.up]

        self.until(downs)
        return downs()[-1]


@contextmanager
def watching(*streams, **urls):
    with LiveReader([*streams, *(parse_stream(url, camera) for camera, url in urls.items())]) as reader:
        yield Watch(reader)


@contextmanager
def own_port(listens):
    """A port that refuses connections, or accepts them and says nothing."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        if listens:
            holder.listen()
        yield holder, f"rtsp://{USER}:{PASSWORD}@127.0.0.1:{holder.getsockname()[1]}/live?token={MARKER}"


def test_frames_have_the_streams_spacing_on_the_sites_clock(server):
    start_s = time.time() + 100
    with LiveReader([parse_stream(server.url("libx264"), "a")], start_s, {"a": 500}) as reader:
        watch = Watch(reader)
        watch.take(FPS, "a")
    frames = watch.frames["a"]
    assert start_s < frames[0].time_s < frames[-1].time_s < start_s + 60
    assert frames[0].index >= 500 and frames[0].after_gap and frames[-1].rgb().shape == (240, 320, 3)
    periods_s = [(b.time_s - a.time_s) / (b.index - a.index) for a, b in pairwise(frames)]
    assert np.median(periods_s) == pytest.approx(1 / FPS, rel=0.1)
    assert [(notice.camera, notice.up) for notice in watch.notices] == [("a", True)]


def test_a_slow_pipeline_gets_fresh_frames_from_every_camera_and_the_rest_are_counted(server, clips):
    ages_s = []

    def detect_slowly(batch):
        ages_s.extend(watch.reader.now() - frame.time_s for frame in batch.frames)
        time.sleep(0.2)

    with watching(**{codec: server.url(codec) for codec in CODECS}) as watch:
        watch.take(1, *CODECS)
        before = {codec: len(watch.frames[codec]) for codec in CODECS}
        watch.take(15, *CODECS, each=detect_slowly)
    assert np.median(ages_s) < 0.5
    assert max(ages_s[-6:]) < 1
    for codec, status in watch.reader.status().items():
        frames = watch.frames[codec]
        assert len(frames) - before[codec] < 20
        assert status.frames == len(frames)
        assert status.skipped + status.dropped >= frames[-1].index + 1 - len(frames) > 50
    with Reader(find_recordings([str(clips["libx264"])])) as reader:
        assert sum(time.sleep(0.005) or len(batch.frames) for batch in reader) == 2 * FPS


def test_a_pipeline_that_is_too_slow_for_the_detection_rate_is_reported(server, monkeypatch, caplog):
    monkeypatch.setattr(feed, "_RATE_WINDOW_S", 1.0)
    with watching(a=server.url("libx264")) as watch:
        watch.until(lambda: watch.reader.status()["a"].overloaded, each=lambda _: time.sleep(0.5))
        warner = Warner()
        for _ in range(2):
            warner.note_load(watch.reader.status())
        watch.until(lambda: not watch.reader.status()["a"].overloaded)
    assert caplog.text.count("overloaded: on 1 of 1 cameras") == 1


def test_a_slow_decoder_skips_to_keyframes_and_does_not_fall_behind(server, clips, monkeypatch):
    decode = rtsp.Decoder.decode

    def decode_slowly(decoder, packet):
        pictures = decode(decoder, packet)
        time.sleep(0.15 * bool(pictures))
        return pictures

    monkeypatch.setattr(rtsp.Decoder, "decode", decode_slowly)
    with watching(a=server.url("libx264")) as watch:
        watch.take(20, "a")
        assert watch.reader.now() - watch.frames["a"][-1].time_s < 2
    assert watch.reader.status()["a"].dropped > 20
    assert pictures_of(watch.frames["a"]) <= whole_pictures(clips["libx264"])


def test_a_camera_recovers_from_an_unexpected_error_in_its_decoder(server, monkeypatch):
    with watching(a=server.url("libx264")) as watch:
        watch.take(1, "a")
        with monkeypatch.context() as broken:
            broken.setattr(rtsp.Decoder, "decode", lambda *_: 1 / 0)
            assert watch.reason("a") == "unexpected ZeroDivisionError"
        watch.take(2, "a")
    assert [frame.after_gap for frame in watch.frames["a"][-2:]] == [True, False]


def test_broken_cameras_are_reported_and_cost_the_good_one_nothing(server):
    with own_port(listens=False) as (_, refusing), own_port(listens=True) as (_, silent):
        with watching(good=server.url("libx264"), refusing=refusing, silent=silent) as watch:
            assert watch.reason("refusing") == "connection refused"
            assert "no answer" in watch.reason("silent")
        frames = watch.frames["good"]
    assert frames[-1].time_s - frames[0].time_s > rtsp.TIMEOUT_S / 2
    assert (frames[-1].index - frames[0].index) / (frames[-1].time_s - frames[0].time_s) > 0.8 * FPS
    assert sorted(watch.ended) == ["refusing", "silent"]


def test_stopping_does_not_wait_for_a_silent_camera(monkeypatch):
    monkeypatch.setattr(rtsp, "TIMEOUT_S", 600)
    with own_port(listens=True) as (holder, silent), ExitStack() as connections:
        with LiveReader([parse_stream(silent, "silent")]) as reader:
            connections.enter_context(holder.accept()[0])
            assert not any(batch.frames or batch.notices for batch in islice(reader, 2))
        assert any(thread.name == "receive silent" for thread in threading.enumerate())
    wait_until(lambda: all(thread.name != "receive silent" for thread in threading.enumerate()))


def test_twenty_server_restarts(rtsp_server, tmp_path, monkeypatch):
    def resources():
        return [len(list(Path("/proc/self", kind).iterdir())) for kind in ("task", "fd")]

    monkeypatch.setattr(feed, "LONGEST_RETRY_S", 0.05)
    monkeypatch.setattr(feed, "FIRST_RETRY_S", 0.05)
    clip = write_clip(tmp_path / "a.mp4", fps=FPS, options={"g": "2"})
    idle = resources()
    with watching(a=rtsp_server.publish("a", clip)) as watch:
        watch.take(2, "a")
        busy = resources()
        for restart in range(20):
            rtsp_server.restart()
            watch.until(lambda restart=restart: len(watch.ended) > restart)
            watch.take(2, "a")
        assert np.less_equal(resources(), busy).all()
    wait_until(lambda: np.less_equal(resources(), idle).all())
    frames = watch.frames["a"]
    assert all(a.time_s < b.time_s and a.index < b.index for a, b in pairwise(frames))
    assert [notice.up for notice in watch.notices] == [True, *[False, True] * 20]
    assert sum(frame.after_gap for frame in frames) == watch.reader.status()["a"].reconnects == 20


def test_a_camera_that_freezes_goes_down_and_comes_back(rtsp_server, clips, monkeypatch):
    monkeypatch.setattr(rtsp, "TIMEOUT_S", 1)
    with watching(a=rtsp_server.publish("a", clips["libx264"])) as watch:
        watch.take(2, "a")
        rtsp_server.signal_publisher("a", signal.SIGSTOP)
        assert "no video" in watch.reason("a")
        assert not watch.reader.status()["a"].up
        rtsp_server.signal_publisher("a", signal.SIGCONT)
        watch.take(2, "a")


def pictures_of(frames):
    return {hash(frame.rgb().tobytes()) for frame in frames}


def whole_pictures(clip):
    with Reader(find_recordings([str(clip)])) as reader:
        return pictures_of(frame for batch in reader for frame in batch.frames)


def assert_only_whole_pictures_come(url, clip):
    with watching(a=url) as watch:
        for damaged in (1, 15):
            watch.until(lambda damaged=damaged: watch.reader.status()["a"].damaged >= damaged)
            watch.take(10, "a")
    assert max(b.time_s - a.time_s for a, b in pairwise(watch.frames["a"])) < 3
    assert pictures_of(watch.frames["a"]) <= whole_pictures(clip)


@pytest.mark.parametrize("codec", CODECS)
def test_no_picture_is_built_on_a_frame_that_never_came(server, clips, tmp_path, codec):
    with av.open(clips[codec]) as clean, av.open(tmp_path / "holed.mp4", "w") as holed:
        stream = holed.add_stream_from_template(clean.streams.video[0])
        for number, packet in enumerate(clean.demux()):
            if packet.size and number not in (5, 6, 7, 30):
                packet.stream = stream
                holed.mux(packet)
    assert_only_whole_pictures_come(server.publish(f"holed-{codec}", tmp_path / "holed.mp4"), clips[codec])


@pytest.mark.parametrize(
    ("codec", "options"),
    [
        ("libx264", {"x264-params": "open-gop=1:bframes=3:b-adapt=0:scenecut=0"}),
        ("libx264", {"x264-params": "intra-refresh=1:bframes=0:scenecut=0"}),
        ("libx265", {"g": "10"}),
    ],
    ids=["open-gop", "intra-refresh", "open-gop-h265"],
)
def test_joining_a_stream_whose_keyframes_are_not_a_clean_start(server, tmp_path, codec, options):
    clip = write_clip(
        tmp_path / "a.mp4", seconds=20, fps=FPS, size_wh=(320, 160), codec=codec, options=options
    )
    with watching(a=server.publish(tmp_path.name, clip, loop=False)) as watch:
        watch.take(25, "a")
    assert watch.reader.status()["a"].damaged == 0
    assert pictures_of(watch.frames["a"]) <= whole_pictures(clip)


@contextmanager
def lossy_link(server, path):
    """Passes one RTSP connection on, less a packet from the middle of a frame now and then."""

    def upstream(client, remote):
        with suppress(OSError):
            while data := client.recv(4096):
                remote.sendall(data)

    def downstream(holder):
        client, remote = holder.accept()[0], socket.create_connection(("127.0.0.1", server.port))
        threading.Thread(target=upstream, args=[client, remote], daemon=True).start()
        frames, ended = 0, True
        with client, remote, remote.makefile("rb") as incoming, suppress(OSError):
            while first := incoming.read(1):
                if first != b"$":
                    client.sendall(first + incoming.readline())
                    continue
                header = incoming.read(3)
                packet = incoming.read(int.from_bytes(header[1:]))
                began, ended = ended, bool(packet[1] & 0x80)
                frames += ended
                if header[0] or began or ended or frames < 40:
                    client.sendall(first + header + packet)
                else:
                    frames = 0

    with own_port(listens=True) as (holder, _):
        threading.Thread(target=downstream, args=[holder], daemon=True).start()
        yield server.url(path).replace(f":{server.port}/", f":{holder.getsockname()[1]}/")


@pytest.mark.parametrize("codec", CODECS)
def test_no_picture_is_made_from_a_frame_that_came_in_part(server, clips, codec):
    with lossy_link(server, codec) as url:
        assert_only_whole_pictures_come(url, clips[codec])


def test_a_password_connects_however_it_is_given(server, monkeypatch):
    monkeypatch.setenv("CAMERA_PASSWORD", PASSWORD)
    place = f"127.0.0.1:{server.port}/libx265"
    cameras = {
        "field": {"source": f"rtsp://{place}", "username": USER, "password": PASSWORD},
        "variable": {"source": f"rtsp://{place}", "username": USER, "password": "${CAMERA_PASSWORD}"},
    }
    sources = [
        f"encoded={server.url('libx265')}",
        f"raw=rtsp://{USER}:{PASSWORD}@{place}",
        f"inline=rtsp://{USER}:${{CAMERA_PASSWORD}}@{place}",
    ]
    lines = describe_streams(SiteConfig.checked({"cameras": cameras}, "test").streams(sources)).splitlines()
    assert [line.split(": ")[1] for line in lines] == [
        f"rtsp://127.0.0.1:{server.port} over TCP, 320x240"
    ] * 5


def test_a_colon_in_a_password_reaches_the_server():
    """MediaMTX accepts no such password, so this reads the request itself."""
    with (
        own_port(listens=True) as (holder, url),
        watching(parse_stream(url, "a", USER, "@#:/?%")),
        holder.accept()[0] as client,
    ):
        client.recv(4096)
        client.sendall(b'RTSP/1.0 401 No\r\nCSeq: 1\r\nWWW-Authenticate: Basic realm="a"\r\n\r\n')
        assert base64.b64encode(f"{USER}:@#:/?%".encode()) in client.recv(4096)


def test_a_wrong_password_is_named_and_tried_only_twice_on_a_host(rtsp_server, clips, monkeypatch):
    monkeypatch.setattr(feed, "FIRST_RETRY_S", 0.01)
    rtsp_server.publish("a", clips["libx264"])
    with watching(**{camera: rtsp_server.url("a", "wrong") for camera in "abcdef"}) as watch:
        assert all("authentication" in watch.reason(camera) for camera in "abcdef")
        time.sleep(0.5)
    assert rtsp_server.log().count("closed: authentication failed") == 2


def test_udp_and_tls(clips, tmp_path):
    key, certificate, tls_port, rtp_port = tmp_path / "key", tmp_path / "crt", free_port(), free_port() & ~1
    command = f"req -x509 -newkey rsa:2048 -nodes -subj /CN=camera -keyout {key} -out {certificate}"
    subprocess.run([need("openssl"), *command.split()], check=True, capture_output=True)
    udp = {
        "rtspTransports": ["tcp", "udp"],
        "rtpAddress": f"127.0.0.1:{rtp_port}",
        "rtcpAddress": f"127.0.0.1:{rtp_port + 1}",
    }
    tls = {
        "rtspEncryption": "optional",
        "rtspsAddress": f"127.0.0.1:{tls_port}",
        "rtspServerKey": str(key),
        "rtspServerCert": str(certificate),
    }
    with RtspServer(tmp_path, **udp) as plain, RtspServer(tmp_path, **tls) as secure:
        udp_url, tls_url = (each.publish("a", clips["libx264"]) for each in (plain, secure))
        tls_url = tls_url.replace("rtsp:", "rtsps:").replace(f":{secure.port}/", f":{tls_port}/")
        with watching(parse_stream(udp_url, "udp", transport="udp"), tls=tls_url) as watch:
            watch.take(5, "udp", "tls")
        assert "with UDP" in plain.log()


def test_no_failure_shows_the_password(server, caplog, capfd, monkeypatch):
    monkeypatch.setattr(logging.getLogger("libav"), "propagate", True)
    caplog.set_level(1)
    caplog.set_level(1, "libav")
    with ExitStack() as stack:
        (_, refusing), (_, silent), (holder, garbled) = (
            stack.enter_context(own_port(n > 0)) for n in range(3)
        )
        streams = [
            parse_stream(refusing, "connection refused"),
            parse_stream(silent, "no answer"),
            parse_stream(garbled, "does not speak RTSP"),
            parse_stream(server.url(f"none?token={MARKER}"), "no stream at that path"),
            parse_stream(server.url("libx264", MARKER), "authentication"),
            parse_stream(server.url("libx264"), "does not offer this transport", transport="udp"),
        ]
        with watching(*streams) as watch:
            with holder.accept()[0] as client:
                client.sendall(b"HTTP/1.0 400 Bad request\r\n\r\n" + client.recv(4096))
            for stream in streams:
                watch.reason(stream.camera)
        with pytest.raises(rtsp.StreamError) as failure:
            rtsp.Connection(streams[0], None)
    assert all(notice.camera in notice.reason for notice in watch.notices), watch.notices
    assert failure.value.__context__ is None
    shown = [caplog.text, *capfd.readouterr(), *traceback.format_exception(failure.value)]
    assert "is down" in caplog.text
    assert MARKER not in f"{shown} {watch.notices} {watch.reader.status()}"


def test_rotate_turns_a_live_camera(server):
    (stream,) = SiteConfig(cameras={"a": {"source": server.url("libx264"), "rotate": 90}}).streams()
    with watching(stream) as watch:
        watch.take(1, "a")
    assert watch.frames["a"][0].rgb().shape == (320, 240, 3)
