"""The JSON API. The pages are drawn from these same functions."""

from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request, Response

from crosscam.live import previews
from crosscam.search.filters import Scope
from crosscam.search.photo import Kind
from crosscam.search.searcher import DEFAULT_TIME_LIMIT_S, Filters
from crosscam.store.viewer_queries import IdentityFilter, Order, Show
from crosscam.web import camera_views, identities, schemas, searching
from crosscam.web.served import Run

MAX_UPLOAD_BYTES = 30_000_000
MAX_TIME_LIMIT_S = 600
MAX_ID = 2**63 - 1

Id = Annotated[int, Path(ge=0, le=MAX_ID)]
PageNumber = Annotated[int, Query(ge=1, description="Counted from 1.")]
CameraName = Annotated[str, Query(description="Only this camera.")]
Moment = Annotated[str, Query(description="As 2024-01-31 08:30, or as 1:30 where recordings have no date.")]
Sought = Annotated[Literal["", Kind], Query(description="What to look for, if not what the query shows.")]
TimeLimit = Annotated[
    float, Query(ge=0, le=MAX_TIME_LIMIT_S, description="The seconds to spend on crops not yet embedded.")
]

router = APIRouter(prefix="/api")


@router.get("/site")
def site(run: Run) -> schemas.SiteSummary:
    """The run as a whole."""
    overview, is_live = run.overview.latest(), previews.read_health(run.folder) is not None
    with run.reading() as store:
        return schemas.SiteSummary(
            name=run.folder.resolve().name,
            status="live" if is_live else "finished" if store.state.status == "finished" else "unfinished",
            dated=store.state.dated,
            timezone=store.state.timezone,
            period=overview.period,
            cameras=list(overview.cameras),
            identities_by_label=overview.counts.identities_by_label,
            identities_by_kind=overview.counts.identities_by_kind,
            in_several_cameras=overview.counts.in_several_cameras,
            fragments=overview.counts.fragments,
            moves=sum(flow.moves for flow in overview.flows),
        )


@router.get("/cameras")
def camera_list(run: Run, page: PageNumber = 1) -> schemas.Cameras:
    """Each camera's health and current picture, or its latest sightings. Those that are down come first."""
    overview = run.overview.latest()
    with run.reading() as store:
        return camera_views.cameras(store, overview, page)


@router.get("/traffic")
def traffic(run: Run) -> schemas.Traffic:
    """How the cameras connect, and the travel times between them."""
    flows = run.overview.latest().flows
    with run.reading() as store:
        links = sorted(store.conclusions.camera_links(), key=lambda link: -link.matches)
    return schemas.Traffic.model_validate({"camera_links": links, "flows": flows})


@router.get("/identities")
def gallery(
    run: Run,
    label: Annotated[str, Query(description="Only this class, such as person or car.")] = "",
    camera: CameraName = "",
    since: Moment = "",
    until: Moment = "",
    order: Annotated[Order, Query(description="By default, most cameras first.")] = "cameras",
    show: Annotated[Show, Query(description="By default, no fragments.")] = "counted",
    page: PageNumber = 1,
) -> schemas.Gallery:
    """The identities, a page at a time."""
    with run.reading() as store:
        scope = Scope.checked(store, (), since.strip() or None, until.strip() or None)
        chosen = IdentityFilter(scope.since_s, scope.until_s, camera, label, show)
        return identities.gallery(store, chosen, order, page)


@router.get("/identities/{number}")
def route(run: Run, number: Id, page: PageNumber = 1) -> schemas.Route:
    """One identity's sightings in order, each with its link. A merged number gives what it became."""
    with run.reading() as store:
        return identities.route(store, number, page)


@router.get("/identities/{number}/route.csv", response_class=Response)
def route_csv(run: Run, number: Id) -> Response:
    """The whole route, as CSV."""
    with run.reading() as store:
        identity = identities.find(store, number)
        headers = {"Content-Disposition": f'attachment; filename="identity-{identity.id}.csv"'}
        return Response(identities.route_csv(store, identity), headers=headers, media_type="text/csv")


@router.get("/crops/{number}", response_class=Response)
def crop(run: Run, number: Id) -> Response:
    """A stored crop, as JPEG."""
    with run.reading() as store:
        jpeg = store.observations.jpeg(number)
    if jpeg is None:
        raise HTTPException(404, f"This run has no crop {number}. It may have been erased.")
    return Response(jpeg, media_type="image/jpeg")


async def _filters(
    camera: CameraName = "",
    since: Moment = "",
    until: Moment = "",
    top: Annotated[int, Query(ge=1, le=100, description="How many identities.")] = 24,
) -> Filters:
    cameras = [camera] if camera else []
    return Filters(cameras=cameras, since=since.strip() or None, until=until.strip() or None, top=top)


SearchFilters = Annotated[Filters, Depends(_filters)]


@router.get("/search/text")
async def search_by_sentence(
    run: Run,
    text: Annotated[str, Query(description="A person or a vehicle, in English.")],
    filters: SearchFilters,
    kind: Sought = "",
    time_limit: TimeLimit = DEFAULT_TIME_LIMIT_S,
) -> schemas.Found:
    """Identities that fit a description. On a large run each search embeds more crops; see `searched`."""
    return await run.sentences.run(partial(searching.by_sentence, text, kind or None, time_limit, filters))


@router.get("/search/like/{number}")
async def search_by_identity(run: Run, number: Id, filters: SearchFilters) -> schemas.Found:
    """Other identities that look like this one."""
    return await run.search.run(partial(searching.by_identity, number, filters))


@router.post("/search/photo", openapi_extra={"requestBody": {"required": True, "content": {"image/*": {}}}})
async def search_by_photo(
    run: Run,
    request: Request,
    filters: SearchFilters,
    kind: Sought = "",
    box: Annotated[
        str, Query(pattern=r"^([0-9]{1,6}(,[0-9]{1,6}){3})?$", description="Where it is, as X1,Y1,X2,Y2.")
    ] = "",
) -> schemas.Found:
    """Identities that look like a crop or a photo. The body is the file itself, which is not kept."""
    corners = tuple(map(int, box.split(","))) if box else None
    photo = await _upload(request)
    return await run.search.run(partial(searching.by_photo, photo, kind or None, corners, filters))  # type: ignore[arg-type]


async def _upload(request: Request) -> bytes:
    too_large = HTTPException(
        413, f"The file is larger than {MAX_UPLOAD_BYTES // 10**6} MB. Shrink or crop it."
    )
    if int(request.headers.get("content-length", 0)) > MAX_UPLOAD_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_UPLOAD_BYTES:
            raise too_large
    return bytes(body)
