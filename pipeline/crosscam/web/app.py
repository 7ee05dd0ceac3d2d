"""The web application, and how it words a failure."""

from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp

from crosscam.core.errors import CrosscamError, InputError
from crosscam.web import api, pages
from crosscam.web.guard import Guard
from crosscam.web.overview import OverviewCache
from crosscam.web.searching import SearchThread, without_options
from crosscam.web.served import ServedRun

_FORMS = {"/search": "search.html", "/identities": "gallery.html"}


def build_app(folder: Path, token: str | None, search: SearchThread, sentences: SearchThread) -> ASGIApp:
    app = FastAPI(
        title="crosscam",
        version=version("crosscam"),
        docs_url=None,  # The stock pages load their scripts from another host.
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.include_router(api.router, responses={"4XX": {"description": "`detail` says what is wrong."}})
    app.include_router(pages.router)
    for kind in (CrosscamError, HTTPException, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _failure)
    app.state.run = ServedRun(folder, OverviewCache(folder), search, sentences)
    return Guard(app, token)


def _failure(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    elif isinstance(error, RequestValidationError):
        status, message = 400, " ".join(f"{each['loc'][-1]}: {each['msg']}." for each in error.errors())
    else:
        status, message = 400 if isinstance(error, InputError) else 503, without_options(str(error))
    if request.url.path.startswith("/api/"):
        return JSONResponse({"detail": message}, status)
    try:
        site = api.site(request.app.state.run)
    except CrosscamError as unreadable:
        return PlainTextResponse(str(unreadable), 503)
    name = _FORMS.get(request.url.path, "error.html")
    return pages.render(request, site, name, status, error=message, listed=None, found=None)
