"""The pages: the API's answers, drawn with the templates that the report uses."""

from functools import lru_cache
from importlib.resources import files
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import ChoiceLoader, Environment, PackageLoader

from crosscam.outputs import report
from crosscam.search.searcher import DEFAULT_TIME_LIMIT_S
from crosscam.web import api, camera_map, schemas
from crosscam.web.served import Run

router = APIRouter(include_in_schema=False)
Summary = Annotated[schemas.SiteSummary, Depends(api.site)]
_SCRIPT = files(__package__).joinpath("viewer.js").read_bytes()


@lru_cache(4)
def _templates(dated: bool, timezone: str | None) -> Environment:
    environment = report.templates_for(dated, timezone)
    environment.loader = ChoiceLoader([PackageLoader("crosscam.web"), PackageLoader("crosscam.outputs")])
    environment.auto_reload = False
    return environment


def render(
    request: Request, site: schemas.SiteSummary, name: str, status: int = 200, **values: Any
) -> Response:
    asked = dict(request.query_params)
    page = _templates(site.dated, site.timezone).get_template(name)
    text = page.render(
        {"error": None, **values},
        site=site,
        path=request.url.path,
        asked=asked,
        asking=lambda **changes: f"?{urlencode(asked | changes)}",
    )
    return HTMLResponse(text.encode(errors="replace"), status)


@router.get("/")
def cameras(
    request: Request, run: Run, site: Summary, listed: Annotated[schemas.Cameras, Depends(api.camera_list)]
) -> Response:
    return render(request, site, "home.html", listed=listed, overview=run.overview.latest())


@router.get("/identities")
def gallery(
    request: Request, site: Summary, listed: Annotated[schemas.Gallery, Depends(api.gallery)]
) -> Response:
    return render(request, site, "gallery.html", listed=listed)


@router.get("/identity")
def jump(number: Annotated[int, Query(ge=0)]) -> Response:
    return RedirectResponse(f"/identities/{number}")


@router.get("/identities/{number}")
def route(
    request: Request, site: Summary, number: api.Id, route: Annotated[schemas.Route, Depends(api.route)]
) -> Response:
    if route.identity.id != number:
        return RedirectResponse(f"/identities/{route.identity.id}?merged={number}")
    return render(request, site, "route.html", route=route)


@router.get("/search")
async def search(
    request: Request,
    run: Run,
    site: Summary,
    filters: api.SearchFilters,
    text: str = "",
    kind: api.Sought = "",
    time_limit: api.TimeLimit = DEFAULT_TIME_LIMIT_S,
    like: Annotated[int | None, Query(ge=0, le=api.MAX_ID)] = None,
) -> Response:
    found = None
    if text.strip():
        found = await api.search_by_sentence(run, text, filters, kind, time_limit)
    elif like is not None:
        found = await api.search_by_identity(run, like, filters)
    return render(request, site, "search.html", found=found)


@router.post("/search")
def search_by_photo(
    request: Request, site: Summary, found: Annotated[schemas.Found, Depends(api.search_by_photo)]
) -> Response:
    return render(request, site, "search.html", found=found)


@router.get("/map")
def learned_map(
    request: Request,
    run: Run,
    site: Summary,
    traffic: Annotated[schemas.Traffic, Depends(api.traffic)],
    camera: str = "",
) -> Response:
    links, flows = (
        [row for row in rows if not camera or camera in (row.from_camera, row.to_camera)]
        for rows in (traffic.camera_links, traffic.flows)
    )
    overview = run.overview.latest()
    return render(
        request,
        site,
        "map.html",
        drawing=camera_map.lay_out(links, [camera] if camera in site.cameras else site.cameras),  # type: ignore[arg-type]
        camera_links=links,
        flows=flows,
        cameras=overview.cameras,
        period=overview.period,
        max_rows=report.MAX_TABLE_ROWS,
    )


@router.get("/docs")
def reference(request: Request, site: Summary) -> Response:
    return render(request, site, "reference.html", openapi=request.app.openapi())


@router.get("/viewer.js")
def script() -> Response:
    return Response(_SCRIPT, media_type="text/javascript")
