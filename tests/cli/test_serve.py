"""What `crosscam serve` refuses. The port is always one that the test holds, so nothing ever listens."""

import socket

import pytest

from tests.store.sites import write_site


@pytest.mark.parametrize(
    ("arguments", "token", "words"),
    [
        (["run"], "", "is in use"),
        (["."], "", "holds no site.db"),
        (["run", "--host", "0.0.0.0"], "", "needs a token"),
        (["run", "--host", ""], "", "needs a token"),
        (["run"], "secret", "too short"),
    ],
)
def test_a_refusal_is_one_clear_line(command, tmp_path, monkeypatch, arguments, token, words):
    write_site(tmp_path / "run", [])
    monkeypatch.setenv("CROSSCAM_TOKEN", token)
    with socket.create_server(("127.0.0.1", 0)) as held:
        ending = command("serve", *arguments, "--port", held.getsockname()[1])
    assert ending.status == 2 and words in ending.err and len(ending.err.splitlines()) == 1
