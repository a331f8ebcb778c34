"""The config's `filter` rejects a row for what one of its fields holds."""

from typing import Any

from tahqiq.config import Config
from tahqiq.config.filter import FilterRule, fields_of, typed
from tahqiq.core.items import Reason, Rejection, Split
from tahqiq.core.rows import Row


class FieldFilter:
    """Holds the rules whose fields one dataset's rows have."""

    def __init__(self, config: Config, dataset: str) -> None:
        fields = fields_of(config.row_type_of(dataset))
        self.rules = {name: rule for name, rule in sorted(config.filter.items()) if name in fields}
        self._lists = {
            name: (typed(rule.keep, fields[name]), typed(rule.drop, fields[name]))
            for name, rule in self.rules.items()
        }

    def rejection(self, row: Row, split: Split) -> Rejection | None:
        for name, rule in self.rules.items():
            value: Any = row
            for key in name.split("."):
                value = getattr(value, key, None)
            if split in rule.splits and (fault := self._fault(name, rule, value)):
                detail = f"Its {name} {fault}. Change filter.{name} to keep it."
                return Rejection(Reason.FILTERED, detail)
        return None

    def _fault(self, name: str, rule: FilterRule, value: Any) -> str | None:
        keep, drop = self._lists[name]
        held = (value or (None,)) if isinstance(value, tuple) else (value,)
        for one in held:
            if one in drop:
                return f"{'include' if held is value else 'is'} {_shown(one)}"
            if one is not None and rule.min is not None and one < rule.min:
                return f"is {one:g}, under {rule.min:g}"
            if one is not None and rule.max is not None and one > rule.max:
                return f"is {one:g}, over {rule.max:g}"
        if keep and not any(one in keep for one in held):
            return f"is not {' or '.join(map(_shown, keep[:5]))}{' or …' * (len(keep) > 5)}"
        return None


def _shown(value: object) -> str:
    return (
        "null" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    )
