"""Defines what all sections of the config share."""

import difflib
import re
import unicodedata
from typing import Annotated, Any

import webencodings
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationInfo,
    model_validator,
)

from tahqiq.config.migration import migrated
from tahqiq.core.items import Split
from tahqiq.store.locations import resolve


def _from_config_folder(location: str, info: ValidationInfo) -> str:
    if re.search("[\0-\x1f]", location):  # as `\t` and `\n` become between double quotes
        raise ValueError(f"{location!r} holds a control character: write paths with '/'")
    return resolve(location, (info.context or {}).get("folder"))


def _safe_name(typed: str) -> str:
    name = unicodedata.normalize("NFC", typed)
    if not re.fullmatch(r"\w[\w-]{0,99}", name):
        raise ValueError(f"{name!r} must be at most 100 letters, digits, '_' and '-'")
    return name


def _known_encoding(label: str) -> str:
    if not (encoding := webencodings.lookup(label)):
        raise ValueError(f"{label!r:.80} is unknown: use one such as windows-1256 or latin1")
    return str(encoding.name)


Encoding = Annotated[str, AfterValidator(_known_encoding)]

Location = Annotated[str, StringConstraints(min_length=1), AfterValidator(_from_config_folder)]
"""Takes a path or URL. A relative path starts at the config file."""

Name = Annotated[str, AfterValidator(_safe_name)]
"""Becomes a folder's name, and part of ids and partition keys."""

AnyCase = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)
"""Lets a choice among fixed words be typed in any letter case."""

Splits = Annotated[tuple[Annotated[Split, AnyCase], ...], Field(min_length=1)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        given = migrated(cls.__name__, given)
        unknown = [str(key) for key in given if key not in cls.model_fields]
        if unknown:
            raise ValueError("; ".join(map(cls._suggestion, unknown[:10])))
        # A key with nothing after it, as left by commenting out its lines, means the default.
        return {key: value for key, value in given.items() if value is not None}

    @classmethod
    def _suggestion(cls, key: str) -> str:
        close = difflib.get_close_matches(key[:100].lower(), cls.model_fields, n=1)
        hint = f"did you mean {close[0]!r}?" if close else f"use {', '.join(cls.model_fields)}"
        return f"unknown key {key!r:.100}: {'put a space after the colon' if ':' in key else hint}"
