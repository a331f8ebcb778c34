"""Reads a sample's text members, among them its transcript: plain, or as AssemblyAI's JSON."""

import re

from pydantic import BaseModel, ValidationError

from tahqiq.core.errors import ItemError
from tahqiq.core.items import Reason, Rejection
from tahqiq.store.reading import text_of

MAX_TEXT_BYTES = 2**26

_OPENS_A_RECORD = re.compile(r"""\s*(\[\s*)?\{\s*["']""")


class _Transcript(BaseModel):
    status: str | None = None
    text: str | None = None


class _Word(BaseModel):
    text: str


class _Words(BaseModel):
    words: list[_Word] | None = None


def oversize(member: str, size: int) -> Rejection | None:
    if size <= MAX_TEXT_BYTES:
        return None
    detail = f"{member} is past the limit of {MAX_TEXT_BYTES >> 20} MiB for text. Split the sample."
    return Rejection(Reason.TOO_LARGE, detail)


def decode_text(member: str, data: bytes) -> str:
    try:
        return text_of(data)
    except UnicodeDecodeError:
        raise ItemError(Reason.DAMAGED, f"{member} is not UTF-8 text. Save it as UTF-8.") from None


def transcript_in(member: str, text: str) -> str | None:
    """Returns the transcript, or None where there is none, as for a job that failed.

    A record can hold a webhook's secret. So one in a `.txt` is not taken for speech, and no error
    quotes any of it.
    """
    if member.lower().endswith(".json") or _OPENS_A_RECORD.match(text):
        try:
            text = _spoken(text) if text.strip() else ""
        except ValidationError as error:
            fault = error.errors(include_input=False)[0]
            cause = ": ".join(filter(None, (".".join(map(str, fault["loc"])), fault["msg"])))
            raise ItemError(
                Reason.DAMAGED,
                f"{member} is not a transcript in AssemblyAI's JSON ({cause}). "
                "Fetch it again, or give the words as plain text in a `.txt`.",
            ) from None
    return " ".join(text.split()) or None


def _spoken(json: str) -> str:
    record = _Transcript.model_validate_json(json)
    if record.status and record.status.lower() != "completed":
        return ""
    if record.text:
        return record.text
    return " ".join(word.text for word in _Words.model_validate_json(json).words or ())
