"""A real RTSP server on loopback: MediaMTX, fed by FFmpeg."""

import base64
import hashlib
import json
import subprocess
from urllib.parse import quote

from tests.programs import free_port, is_listening, need, wait_until

USER = "cam"
MARKER = "Zq7marker"
"""The part of the password that no encoding changes: look for this."""
PASSWORD = f"p@{MARKER}#/?%"
_PUBLISH, _READ = [{"action": "publish"}], [{"action": "read"}]


class RtspServer:
    """Its one listener wants `USER` and `PASSWORD`. `settings` go into MediaMTX's config."""

    def __init__(self, folder, **settings):
        self._mediamtx, self._ffmpeg = need("mediamtx"), need("ffmpeg")
        self.port = free_port()
        self._config, self._log = folder / f"mediamtx-{self.port}.yml", folder / f"mediamtx-{self.port}.log"
        self._server, self._publishers, self._commands = None, {}, {}
        digest = base64.b64encode(hashlib.sha256(PASSWORD.encode()).digest()).decode()
        config = {
            **dict.fromkeys(["rtmp", "hls", "webrtc", "srt", "api", "metrics", "pprof", "playback"], False),
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": ["tcp"],
            "readTimeout": "120s",
            "paths": {"all_others": {}},
            "authInternalUsers": [
                {"user": "any", "permissions": _PUBLISH},
                {"user": USER, "pass": f"sha256:{digest}", "permissions": _READ},
            ],
            **settings,
        }
        self._config.write_text(json.dumps(config))

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def url(self, path, password=PASSWORD):
        return f"rtsp://{USER}:{quote(password, safe='')}@127.0.0.1:{self.port}/{path}"

    def log(self):
        """What MediaMTX has said since it last started."""
        return self._log.read_text()

    def publish(self, path, clip, loop=True, options=(), wait=True):
        """Play a clip in real time, also after each restart, and return its URL. `options` are FFmpeg's."""
        self._commands[path] = [
            *(self._ffmpeg, "-nostdin", "-loglevel", "fatal", "-re", "-stream_loop", str(-int(loop))),
            *("-i", str(clip), "-an", "-c", "copy", *options),
            *("-f", "rtsp", "-rtsp_transport", "tcp", f"rtsp://127.0.0.1:{self.port}/{path}"),
        ]
        self._play([path], wait)
        return self.url(path)

    def signal_publisher(self, path, signal):
        self._publishers[path].send_signal(signal)

    def start(self):
        with self._log.open("w") as log:
            self._server = subprocess.Popen(
                [self._mediamtx, self._config], stdout=log, stderr=log, cwd=self._config.parent
            )
        wait_until(lambda: self._server.poll() is not None or is_listening(self.port))
        assert self._server.poll() is None, self.log()
        self._play(self._commands, wait=True)

    def stop(self):
        for process in filter(None, [self._server, *self._publishers.values()]):
            process.kill()
            process.wait()

    def restart(self):
        self.stop()
        self.start()

    def _play(self, paths, wait):
        self._publishers.update({path: subprocess.Popen(self._commands[path]) for path in paths})
        wait_until(lambda: not wait or all(f"is publishing to path '{path}'" in self.log() for path in paths))
