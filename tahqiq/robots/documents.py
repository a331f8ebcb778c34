"""Reads the JSON that robot data carries, and the paths that it names."""

import posixpath
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError
from pydantic_core import from_json

from tahqiq.core.errors import ItemError
from tahqiq.core.items import Reason
from tahqiq.store.reading import text_of

MAX_JSON_BYTES = 64 << 20
MAX_JSON_VALUES = 4_000_000
"""It counts keys too, and bounds memory: the three bytes `[],` become an object of 64."""
MAX_PATH_BYTES = 1024
MAX_NAME_BYTES = 255


class JsonObject(BaseModel):
    """A subclass declares the fields that a JSON object must have. Others may be there."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)


Shape = TypeVar("Shape", bound=JsonObject)


def damaged(detail: str) -> ItemError:
    return ItemError(Reason.DAMAGED, detail)


def incomplete(detail: str) -> ItemError:
    return ItemError(Reason.INCOMPLETE, detail)


def require_at_most(amount: int, limit: int, name: str, unit: str = "bytes") -> None:
    if amount > limit:
        raise ItemError(
            Reason.TOO_LARGE,
            f"{name} has {amount:,} {unit}, past the limit of {limit:,}. Make it smaller.",
        )


def require_few_values(text: str, name: str) -> None:
    """Counts without parsing, by the marks that come before a value."""
    require_at_most(sum(map(text.count, ",:[{")), MAX_JSON_VALUES, name, "JSON values")


def parse_json(data: bytes | str, name: str) -> Any:
    """Parses JSON. Unlike `json`, it bounds nesting and lets no lone surrogate through."""
    try:
        text = text_of(data) if isinstance(data, bytes) else data
        require_few_values(text, name)
        return from_json(text)
    except ValueError as error:
        raise damaged(f"{name} is not JSON in UTF-8 ({error}). Copy or write it again.") from error


def validated(shape: type[Shape], value: object, name: str) -> Shape:
    try:
        return shape.model_validate(value)
    except ValidationError as error:
        raise damaged(f"{name} is malformed: {first_problem(error)}. Correct it.") from error


def first_problem(error: ValidationError) -> str:
    problem = error.errors(include_url=False)[0]
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "model_type":
        message = "expected an object"
    where = ".".join(map(str, problem["loc"]))
    return f"{where:.100}: {message}" if where else message


def inner_path(written: str) -> str:
    """Returns the path's plain form, or raises `ValueError` if it could leave its folder."""
    path = posixpath.normpath(written.replace("\\", "/"))
    steps = path.split("/")
    if steps[0] in ("", ".", "..") or steps[0].endswith(":") or "\0" in path:
        raise ValueError(f"{written!r:.100} is not a path inside the folder")
    if len(path.encode()) > MAX_PATH_BYTES or max(len(s.encode()) for s in steps) > MAX_NAME_BYTES:
        raise ValueError(
            f"{written!r:.40}... is past the limit of {MAX_PATH_BYTES} bytes for a path "
            f"and {MAX_NAME_BYTES} for a name"
        )
    return path


InnerPath = Annotated[str, AfterValidator(inner_path)]
