"""The config's `filter` rejects a row for what one of its fields holds."""

import json
from difflib import get_close_matches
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
        self._texts: dict[str, set[str]] = {n: set() for n in self.rules if fields[n] is str}

    @property
    def warnings(self) -> list[str]:
        """Names each listed text that no row has held so far, where one much like it was."""
        return [
            f"filter.{name}: no row has {wanted!r}. Did you mean {held[near]!r}?"
            for name, texts in self._texts.items()
            for held in [{text.casefold(): text for text in sorted(texts)}]
            for wanted in (*self.rules[name].keep, *self.rules[name].drop)
            if wanted and wanted not in texts
            for near in get_close_matches(wanted.casefold(), held, n=1, cutoff=0.85)
        ]

    def rejection(self, row: Row, split: Split) -> Rejection | None:
        found = None
        for name, rule in self.rules.items():
            value: Any = row
            for key in name.split("."):
                value = getattr(value, key, None)
            if name in self._texts and value:
                self._texts[name].update(value if isinstance(value, tuple) else [str(value)])
            if found or split not in rule.splits:
                continue
            if fault := self._fault(name, rule, value):
                detail = f"Its {name} {fault}. Change filter.{name} to keep it."
                found = Rejection(Reason.FILTERED, detail)
        return found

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
            return f"is not {_shown(keep[0])}" if len(keep) == 1 else "is none of those to keep"
        return None


def _shown(value: object) -> str:
    """Writes a value as the config does."""
    return json.dumps(value) if value is None or isinstance(value, bool) else str(value)
