"""Configures which rows are dropped for what one of their fields holds."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Self

import msgspec
from msgspec import inspect
from pydantic import BeforeValidator, model_validator

from tahqiq.config.section import Section, Splits
from tahqiq.core.items import Split
from tahqiq.core.rows import Row

_Values = Annotated[
    tuple[str | None, ...],
    BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given]),
]


class FilterRule(Section):
    min: float | None = None
    """A row with a smaller value is dropped. A null passes."""
    max: float | None = None
    """A row with a larger value is dropped. A null passes."""
    keep: _Values = ()
    """A row is dropped unless it has one of these values."""
    drop: _Values = ()
    """A row is dropped if it has any of these values."""
    splits: Splits = (Split.TRAIN,)
    """The rule applies to these splits. Models compare fairly only on the same valid and test."""

    @model_validator(mode="after")
    def _can_drop_and_pass(self) -> Self:
        if self.min is None and self.max is None and not self.keep and not self.drop:
            raise ValueError("needs min, max, keep or drop")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")
        return self


def check_rules(rules: Mapping[str, FilterRule], records: Iterable[type[Row]]) -> None:
    """Raises `ValueError` for a rule that no field of these rows could ever meet."""
    fields = {name: kind for record in records for name, kind in fields_of(record).items()}
    for name, rule in rules.items():
        if name not in fields:
            (nearest,) = get_close_matches(name[:100], fields, n=1, cutoff=0)
            raise ValueError(
                f"filter: no row has the field {name!r:.100}: did you mean {nearest!r}?"
            )
        if (rule.min, rule.max) != (None, None) and fields[name] not in (int, float):
            raise ValueError(f"filter.{name}: it holds no number, so use keep or drop")
        try:
            typed(rule.keep + rule.drop, fields[name])
        except msgspec.ValidationError as error:
            wanted = {bool: "true or false", int: "whole numbers", float: "numbers"}
            raise ValueError(
                f"filter.{name}: keep and drop take {wanted.get(fields[name], 'only [null]')}"
            ) from error


def fields_of(record: type[Row]) -> dict[str, Any]:
    """Gives the type of each field's values, and names a nested field as `origin.start` is."""
    return _fields(inspect.type_info(record), "")


def typed(values: Iterable[str | None], kind: Any) -> list[object]:
    """Reads values as they were typed, now that their field is known."""
    return [value and msgspec.convert(value, kind, strict=False) for value in values]


_SCALARS: dict[type, type] = {
    inspect.BoolType: bool,
    inspect.IntType: int,
    inspect.FloatType: float,
    inspect.StrType: str,
}


def _fields(record: Any, prefix: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for field in record.fields:
        name, kind = prefix + field.name, field.type
        if isinstance(kind, inspect.UnionType):
            kind = kind.types[0]
        if isinstance(kind, inspect.DataclassType):
            found |= _fields(kind, f"{name}.")
        found[name] = _SCALARS.get(type(getattr(kind, "item_type", kind)), dict)
    return found
