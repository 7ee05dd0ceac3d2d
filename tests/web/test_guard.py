"""Every request here goes to the test's own viewer; only its headers vary."""

import pytest

from tests.web.sites import viewing

TOKEN = "0123456789abcdef"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9000"}, 200),  # Through a tunnel.
        ({"Host": "[::1]:9000", "Origin": "http://[::1]:9000", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Host": "other.test", "Origin": "http://other.test", "Sec-Fetch-Site": "same-origin"}, 403),
        ({"Host": "127.0.0.1.other.test"}, 403),
        ({"Origin": "http://other.test"}, 403),
        ({"Origin": "null"}, 403),
        ({"Referer": "http://other.test/page"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://["}, 400),
    ],
)
def test_only_the_viewers_own_pages_may_ask(busy, headers, status):
    assert busy.get("/api/site", headers=headers).status_code == status


def test_a_token_guards_every_address(busy_folder):
    with viewing(busy_folder, TOKEN) as client:
        for path in ("/", "/api/crops/1", "/openapi.json", "/absent"):
            assert client.get(path).status_code == 401
        for wrong in ("Bearer", f"Bearer {TOKEN}x", "Basic !", "Bearer é".encode()):
            assert client.get("/", headers={"Authorization": wrong}).status_code == 401
        assert client.get("/", auth=("anyone", TOKEN)).status_code == 200
        bearer = {"Authorization": f"Bearer {TOKEN}", "Host": "cameras.test"}
        assert client.get("/", headers=bearer).status_code == 200
        assert client.get("/", headers=bearer | {"Origin": "http://other.test"}).status_code == 403
