"""The routes."""

from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Annotated, Any

from fastapi import FastAPI, File, Form, Query, Request, UploadFile, WebSocket
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException
from starlette.types import Receive, Scope, Send

from vocaps import __version__
from vocaps.audio import MEDIA_SUFFIXES, Source
from vocaps.errors import VocapsError
from vocaps.inference.model import Model
from vocaps.inference.timeline import Timeline
from vocaps.parallel import ThreadPool
from vocaps.server import openapi, pages, schemas
from vocaps.server.access import AccessGuard, redact_query_token
from vocaps.server.limits import Limits, Load, UploadGate
from vocaps.server.parameters import restrict_parameters
from vocaps.server.streaming import STREAM_QUERY_NAMES, serve_stream
from vocaps.server.uploads import BadFileError, Upload, read_transcript, receiving
from vocaps.viewer import data, sound

Recording = Annotated[UploadFile, File(description="One audio or video file.")]
Transcript = Annotated[
    UploadFile | None,
    File(description="SRT, WebVTT, Whisper's JSON or TSV, or a CSV. It adds words and names to the segments."),
]
TimelineQuery = Annotated[schemas.TimelineQuery, Query()]


class _TokenRedactingApp(FastAPI):
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # FastAPI's tracing exports the query string as `url.query` before any middleware runs.
        await super().__call__(redact_query_token(scope), receive, send)


def create_app(model: Model, token: str | None = None, limits: Limits | None = None) -> FastAPI:
    limits, load = limits or Limits(), Load()
    # Everything admitted takes turns on the model's cores, so that a long upload cannot hold up live updates.
    workers = ThreadPool(model.jobs, limits.queue + limits.streams)
    # Coding sound cannot take turns, since it never waits for the network.
    coders = ThreadPoolExecutor(model.jobs)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with workers, coders:
            yield

    app = _TokenRedactingApp(
        title="vocaps",
        version=__version__,
        description=openapi.DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        lifespan=lifespan,
    )
    app.add_middleware(UploadGate, limits=limits, load=load)
    app.add_middleware(AccessGuard, token=token)

    async def analyse(
        upload: Upload, query: schemas.TimelineQuery, transcript: UploadFile | None, name: str | None
    ) -> Timeline:
        options = query.model_dump(exclude={"track"})
        return await upload.run(
            workers, lambda: model.timeline(upload.source, transcript=read_transcript(transcript, name), **options)
        )

    @app.post(
        "/v1/predict",
        dependencies=[restrict_parameters(schemas.PredictQuery.model_fields, ["file"])],
        **openapi.upload_route(schemas.Prediction, openapi.PREDICT_SAMPLE),
    )
    async def predict(
        request: Request, file: Recording, query: Annotated[schemas.PredictQuery, Query()]
    ) -> JSONResponse:
        """The emotion of a whole recording."""
        options = query.model_dump(exclude={"track"})
        async with receiving(request, file, query.track) as upload:
            prediction = await upload.run(workers, lambda: model.predict(upload.source, **options))
        return JSONResponse(prediction.as_dict() | {"file": file.filename})

    @app.post(
        "/v1/timeline",
        dependencies=[restrict_parameters(schemas.TimelineQuery.model_fields, ["file", "transcript"])],
        **openapi.upload_route(schemas.Segments, openapi.TIMELINE_SAMPLE),
    )
    async def timeline(
        request: Request, file: Recording, query: TimelineQuery, transcript: Transcript = None
    ) -> JSONResponse:
        """Who spoke when, and how they sounded."""
        async with receiving(request, file, query.track) as upload:
            found = await analyse(upload, query, transcript, file.filename)
        return JSONResponse([segment.as_dict() | {"file": file.filename} for segment in found])

    @app.get("/v1/stream", dependencies=[restrict_parameters(STREAM_QUERY_NAMES)], **openapi.STREAM_ROUTE)
    async def stream(query: Annotated[schemas.StreamQuery, Query()]) -> None:
        """A WebSocket. Send mono PCM as binary messages of any length up to 1 MiB, then the text `end`.

        Each reply is JSON with a `type`: `update` (a provisional segment), `segment`, and last `done` or `error`.
        A client may read the replies later: it then misses updates, but no segment.
        """
        raise HTTPException(426, "connect to this route with a WebSocket", {"Upgrade": "websocket"})

    @app.websocket("/v1/stream")
    async def stream_socket(socket: WebSocket) -> None:
        await serve_stream(socket, model, workers, limits, load)

    @app.get("/health", dependencies=[restrict_parameters()])
    async def health() -> schemas.Health:
        """The model's labels, and how many uploads and streams are under way. It needs no token."""
        return schemas.Health(status="ok", labels=model.labels, needs_token=bool(token), **vars(load))

    @app.get("/v1/page/limits", dependencies=[restrict_parameters()], include_in_schema=False)
    async def page_limits() -> dict[str, Any]:
        """What the page checks before it sends a file. A reply also shows that its token is right."""
        busy = load.uploads >= limits.queue
        return {"upload_bytes": limits.upload_bytes, "busy": busy, "suffixes": sorted(MEDIA_SUFFIXES)}

    @app.post(
        "/v1/page/recording",
        dependencies=[restrict_parameters(schemas.TimelineQuery.model_fields, ["file", "name", "transcript"])],
        include_in_schema=False,
    )
    async def page_recording(
        request: Request,
        file: Recording,
        query: TimelineQuery,
        name: Annotated[str, Form()],
        transcript: Transcript = None,
    ) -> JSONResponse:
        """All that the viewer shows, from one upload, with sound that any browser plays on the timeline's clock."""
        async with receiving(request, file, query.track) as upload:
            found = await analyse(upload, query, None, name)
            return await upload.run(coders, _for_viewer, found, upload.source, transcript, name)

    app.include_router(pages.router)
    for kind in (HTTPException, RequestValidationError, BadFileError, VocapsError):
        app.add_exception_handler(kind, _refusal)
    openapi.complete(app.openapi())
    return app


def _for_viewer(timeline: Timeline, source: Source, transcript: UploadFile | None, name: str) -> JSONResponse:
    unused = []
    try:
        if (annotations := read_transcript(transcript, name)) is not None:
            timeline = timeline.with_transcript(annotations.turns or (), annotations.warnings)
    except VocapsError as error:
        # The page pairs files by name, and call.json beside call.wav may well be something else.
        unused = [f"the transcript was not used: {error}"]
    described = data.describe(timeline, name)
    return JSONResponse(described | {"warnings": described["warnings"] + unused, "sound": sound.whole(source)})


async def _refusal(_: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, BadFileError):
        return JSONResponse(error.body, error.status)
    reason = schemas.problems(error.errors()) if isinstance(error, RequestValidationError) else str(error)
    return JSONResponse({"error": reason}, 422)
