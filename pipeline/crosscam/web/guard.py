"""Access control for every request, and security headers for every answer."""

import base64
import ipaddress
import secrets
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_ALWAYS_SENT = {
    "Content-Security-Policy": (
        "default-src 'none'; img-src 'self' data: blob:; style-src 'unsafe-inline'; script-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",  # What is erased from a run must not live on in a browser.
}


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_ALWAYS_SENT)
            await send(message)

        await (self._refusal(Headers(scope=scope)) or self._app)(scope, receive, send_marked)

    def _refusal(self, headers: Headers) -> Response | None:
        host = headers.get("host", "").lower()
        try:
            name = urlsplit(f"//{host}").hostname or ""
            senders = {
                urlsplit(headers[key]).netloc.lower() for key in ("origin", "referer") if key in headers
            }
        except ValueError:
            return PlainTextResponse("The Host, Origin or Referer header is malformed.", 400)
        if senders - {host} or headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
            message = "Requests from other sites' pages are refused. Paste the address into the address bar."
            return PlainTextResponse(message, 403)
        # DNS rebinding: another site can point its name at this machine, but cannot know the token.
        if self._token is None and not is_loopback(name):
            return PlainTextResponse("With no token, the viewer answers only as localhost or 127.0.0.1.", 403)
        if self._token and not secrets.compare_digest(_given_token(headers), self._token.encode()):
            challenge = {"WWW-Authenticate": 'Basic realm="crosscam", charset="UTF-8"'}
            return PlainTextResponse(
                "Give the viewer's token as the password, with any name.", 401, challenge
            )
        return None


def _given_token(headers: Headers) -> bytes:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return credentials.encode("latin-1")
    with suppress(ValueError):
        return base64.b64decode(credentials).partition(b":")[2]
    return b""
