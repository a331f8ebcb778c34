"""The web app takes requests only under this machine's names, and writes only from its own page."""

import tempfile
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import msgspec
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tahqiq.core.errors import BadInputError, TahqiqError, describe
from tahqiq.labels.decisions import ReviewDecision
from tahqiq.pipeline.project import Project
from tahqiq.review.playback import Playback
from tahqiq.review.report.rendering import project_key
from tahqiq.review.runner import Runner
from tahqiq.review.session import ReviewSession
from tahqiq.review.views import Views

HOST = "127.0.0.1"
MAX_DECISION_BYTES = 1 << 18

_HEADERS = {
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def make_app(project: Project, run_command: Sequence[str]) -> Starlette:
    """Reads the published datasets, and returns the app. Its button starts `run_command`."""
    session, runner = ReviewSession(project), Runner(run_command)
    sounds = tempfile.TemporaryDirectory(prefix="tahqiq-review-")
    views = Views(session, Playback(project.store, Path(sounds.name)))

    def require_own_page(request: Request) -> None:
        if request.headers.get("origin") != f"http://{request.headers['host']}":
            raise HTTPException(403, "Only the review page itself may write.")
        require_project(request)

    def require_project(request: Request) -> None:
        if request.query_params.get("project") != project_key(project.config):
            raise HTTPException(409, "This address now serves another output.")

    def state(request: Request) -> Response:
        require_project(request)
        run, now = runner.state(), session.refresh()  # A run that is done has then been taken in.
        is_known = request.query_params.get("revision") == now.revision
        return JSONResponse(
            {"revision": now.revision, "run": run, **({} if is_known else now.content)}
        )

    async def decide(request: Request) -> Response:
        require_own_page(request)
        if int(request.headers.get("content-length", MAX_DECISION_BYTES + 1)) > MAX_DECISION_BYTES:
            raise BadInputError(
                f"A decision must state its length, of {MAX_DECISION_BYTES} at most."
            )
        decision = ReviewDecision.model_validate_json(await request.body())
        if decision.at is None:
            raise BadInputError("A decision needs its time, `at`.")
        await run_in_threadpool(session.decide, decision)
        return Response(status_code=204)

    def run(request: Request) -> Response:
        require_own_page(request)
        runner.start()
        return Response(status_code=204)

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        with sounds:
            yield
            runner.stop()

    of_a_clip = views.clip, views.sound, views.recording, views.edges, views.outcome, views.picture
    fetched = state, views.notes, views.rows, *of_a_clip
    return Starlette(
        routes=[
            Route("/", views.page),
            Route("/assets/{name}", views.asset),
            *(Route(f"/{view.__name__}", view) for view in fetched),
            *(Route(f"/{view.__name__}", view, methods=["POST"]) for view in (decide, run)),
        ],
        middleware=[
            # Any other name could be a website's, which has pointed itself at this machine.
            Middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"]),
            Middleware(_with_headers),
        ],
        exception_handlers={
            ValidationError: _refusal(422, _first_problem),
            msgspec.ValidationError: _refusal(422, str),
            BadInputError: _refusal(422, describe),
            TahqiqError: _refusal(503, describe),
            OSError: _refusal(503, describe),
        },
        lifespan=lifespan,
    )


def _refusal(status: int, message: Callable[[Any], str]) -> Callable[..., Response]:
    return lambda request, error: PlainTextResponse(message(error), status)


def _first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]["msg"]
    return f"That decision is not possible: {problem.removeprefix('Value error, ')}."


def _with_headers(app: ASGIApp) -> ASGIApp:
    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await app(scope, receive, send_with_headers)

    return wrapped
