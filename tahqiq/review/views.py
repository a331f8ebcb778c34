"""These views answer the page. A clip is asked for by its row, and never by a path."""

from pathlib import Path

import msgspec
import soundfile
import soxr
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, Response

from tahqiq.config.readings import reading_of
from tahqiq.core.clips import Numbering, Riwaya
from tahqiq.core.errors import BadInputError, describe
from tahqiq.cspace.transform import CSpace
from tahqiq.export.tensors.picture import draw_window
from tahqiq.labels.decisions import not_taken_back
from tahqiq.pipeline.project import Project
from tahqiq.review.playback import Playback, WholeRecording
from tahqiq.review.preview import preview
from tahqiq.review.report.entries import entry_for
from tahqiq.review.report.index import ListedRow
from tahqiq.review.report.rendering import FONT, font_file, render, render_timeline, text_script
from tahqiq.review.report.selection import KEPT, RowFilter, SortOrder
from tahqiq.review.report.sounds import SAMPLE_RATE, may_play
from tahqiq.review.report.stretches import ClipStretch, StretchKind, stretches_of
from tahqiq.review.report.waveform import Waveform
from tahqiq.review.session import ReviewSession
from tahqiq.stages.review_files import read_decisions

ROWS_AT_A_TIME = 50
PICTURE_SECONDS = 8

_REACH_OF_AN_EDGE = 3.0
_BARS_AROUND_AN_EDGE = 240


class Views:
    def __init__(self, session: ReviewSession, playback: Playback) -> None:
        self._session, self._playback = session, playback
        self._config = session.project.config
        self._stored = session.stored

    def page(self, request: Request) -> Response:
        return HTMLResponse(self._session.refresh().snapshot.page)

    def notes(self, request: Request) -> Response:
        """Tells what the sources leave unused. It lists them, so the page does not wait for it."""
        return HTMLResponse(render("notes", notes=Project(self._config).notes()))

    def rows(self, request: Request) -> Response:
        """Lists the first rows, those `around` the open clip, or more `before` or `after` one."""
        state, asked = self._session.state, dict(request.query_params)
        if is_audit := asked.get("view") == "audit":
            wanted = RowFilter(dataset=asked.get("dataset", ""), listed=KEPT, sort=SortOrder.RANDOM)
        else:
            wanted = msgspec.convert(asked, RowFilter)
        finder, most = state.snapshot.finder, ROWS_AT_A_TIME
        mask = finder.matching(wanted)
        if is_audit:
            mask &= ~state.decided(with_audit=False)
        opened = finder.index.find(asked["around"]) if asked.get("around") else None
        around = opened.number if opened and mask[opened.number] else None
        if not is_audit and (decided := asked.get("decided")):
            mask &= state.decided() == (decided == "yes")
        before, after = (
            msgspec.convert(asked.get(side), int | None, strict=False)
            for side in ("before", "after")
        )
        if around is not None:
            earlier, later = finder.beside(around, mask, wanted.sort)
            numbers = [*earlier[-most:], around, *later[:most]]
            more = {"before": len(earlier) > most, "after": len(later) > most}
        elif before is not None:
            earlier, _ = finder.beside(before, mask, wanted.sort)
            numbers, more = [*earlier[-most:]], {"before": len(earlier) > most}
        elif after is not None:
            _, later = finder.beside(after, mask, wanted.sort)
            numbers, more = [*later[:most]], {"after": len(later) > most}
        else:
            later = finder.ordered(mask, wanted.sort)
            numbers, more = [*later[:most]], {"before": False, "after": len(later) > most}
        html = render("rows", shown=[finder.index[number] for number in numbers])
        return JSONResponse({"html": html, "count": int(mask.sum()), "more": more})

    def clip(self, request: Request) -> Response:
        state, listed = self._session.state, self._listed(request)
        index, is_speech = state.snapshot.index, listed.dataset.is_speech
        clip = self._stored.clip_of(listed.row) if is_speech else None
        waveform, silence = None, None
        try:
            waveform = self._sound(listed)[1] if is_speech else None
        except (BadInputError, OSError) as error:
            silence = describe(error)
        html = render(
            "clip",
            entry=entry_for(listed, clip, index, self._config),
            waveform=waveform,
            silence=silence,
            sound=f"sound?{request.url.query}&sha256={listed.row.sha256}",
            timeline=render_timeline(listed.origin, index) if listed.origin else "",
            picture_seconds=PICTURE_SECONDS,
            weak_fit=self._config.labels.sure_fit,
            is_served=True,
        )
        return HTMLResponse(html)

    def sound(self, request: Request) -> Response:
        return FileResponse(self._sound(self._listed(request))[0], media_type="audio/wav")

    def recording(self, request: Request) -> Response:
        return FileResponse(self._recording(self._listed(request))[0], media_type="audio/wav")

    def edges(self, request: Request) -> Response:
        """Shows the recording around each of a cut's edges."""
        listed = self._listed(request)
        waveform, origin = self._recording(listed)[1], listed.origin
        clip = self._stored.clip_of(listed.row)
        stretches = stretches_of(clip, None) if clip else []

        def around(second: float) -> object:
            start = round(max(second - _REACH_OF_AN_EDGE, 0), 2)
            end = round(min(second + _REACH_OF_AN_EDGE, waveform.seconds), 2)
            return waveform.tile(ClipStretch(StretchKind.UNTIMED, start, end), _BARS_AROUND_AN_EDGE)

        html = render(
            "edges",
            origin=origin,
            windows={name: around(getattr(origin, name)) for name in ("start", "end")},
            words=[s for s in stretches if s.text and s.end > s.start],
            sound=f"recording?{request.url.query}",
        )
        return HTMLResponse(html)

    def outcome(self, request: Request) -> Response:
        """Shows the texts that a cut and its neighbours will have after the next run."""
        listed = self._listed(request)
        pieces = self._stored.pieces_of(listed.row, listed.origin) if listed.origin else []
        if not (pieces and listed.origin):
            raise HTTPException(404, f"The pieces of {listed.row.id} are not at hand.")
        store = self._session.project.store
        decisions = not_taken_back(read_decisions(self._config, store))
        shown = preview(self._config, store, decisions, pieces, listed.origin)
        return HTMLResponse(render("outcome", preview=shown))

    def picture(self, request: Request) -> Response:
        path, _ = self._sound(self._listed(request))
        space = CSpace.of(self._config.cspace.resonators)
        wave, _ = soundfile.read(path, PICTURE_SECONDS * SAMPLE_RATE, dtype="float32")
        states = space.encode(soxr.resample(wave, SAMPLE_RATE, space.sample_rate))
        return Response(draw_window(states, space), media_type="image/png")

    def asset(self, request: Request) -> Response:
        name = f"assets/{request.path_params['name']}"
        if name == FONT:
            return Response(font_file(name), media_type="font/ttf")
        riwaya, _, numbering = request.path_params["name"].removesuffix(".js").partition("-")
        try:
            _, script = text_script(reading_of(self._config, Riwaya(riwaya)), Numbering(numbering))
        except ValueError as error:
            raise HTTPException(404) from error
        return Response(script, media_type="text/javascript")

    def _listed(self, request: Request) -> ListedRow:
        address = request.query_params.get("clip", "")
        listed = self._session.state.snapshot.index.find(address)
        if listed is None or request.query_params.get("sha256") not in (None, listed.row.sha256):
            raise HTTPException(404, f"{address} is not in the published datasets, or has changed.")
        return listed

    def _sound(self, listed: ListedRow) -> tuple[Path, Waveform]:
        if not (listed.dataset.is_speech and may_play(listed.row)):
            raise BadInputError("It is no audio, or too large to decode.")
        return self._playback.sound_of(listed.row)

    def _recording(self, listed: ListedRow) -> tuple[Path, Waveform]:
        if (origin := listed.origin) is None:
            raise HTTPException(404, f"{listed.row.id} was not cut from a recording.")
        blob = self._stored.recording_of(listed.row, origin)
        return self._playback.sound_of(WholeRecording(origin.id, blob, origin.sha256))
