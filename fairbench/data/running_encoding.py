"""Encoding of a stream's rows in one of the input forms, using only what earlier rows have shown."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

from fairbench.data.forms import FormName, form_named
from fairbench.data.levels import MISSING_LEVEL
from fairbench.kit.columns import comes_from


class RunningEncoder:
    """An encoding of rows. Codes follow first appearance, and numbers are standardised by the rows so far."""

    def __init__(self, form: FormName) -> None:
        self.form, self.rules = form, form_named(form)
        self.ever_missing: set[str] = set()
        """The numeric columns in which a value has been imputed."""
        self._codes: dict[str, dict[object, int]] = {}
        self._seen: Counter[str] = Counter()
        self._mean: dict[str, float] = {}
        self._deviation: dict[str, float] = {}
        self._lowest: dict[str, float] = {}

    def update(self, row: Mapping[str, Any]) -> None:
        for name, value in row.items():
            if is_category(value):
                levels = self._codes.setdefault(name, {})
                levels.setdefault(value, len(levels))
            elif not math.isnan(value):
                self._seen[name] += 1
                seen, step = self._seen[name], value - self._mean.get(name, 0.0)
                self._mean[name] = self._mean.get(name, 0.0) + step / seen
                # Welford's update of the standard deviation. It uses `hypot`, since squaring a huge or tiny number
                # would overflow or underflow.
                before = self._deviation.get(name, 0.0)
                self._deviation[name] = math.sqrt((seen - 1) / seen) * math.hypot(before, step / math.sqrt(seen))
                if value < self._lowest.get(name, 0.0):
                    self._lowest[name] = value

    def transform(self, row: Mapping[str, Any]) -> dict[str, float]:
        result = {}
        for name, value in row.items():
            if not is_category(value):
                result[name] = self._number(name, value)
                if self.rules.missing_numbers == "filled and flagged" and math.isnan(value):
                    result[f"{name}={MISSING_LEVEL}"] = 1.0
            elif self.rules.categories == "codes":
                levels = self._codes.get(name, {})
                result[name] = float(levels.get(value, len(levels)))
            else:
                result[self.key(name, value)] = 1.0
        return result

    def key(self, name: str, value: Any) -> str:
        """Return the key under which a column's value is encoded."""
        if self.rules.categories == "codes" or not is_category(value):
            return name
        return f"{name}={MISSING_LEVEL if value is None else value}"

    def decoded(self, key: str, value: float) -> tuple[str, Any]:
        """Return the original column and value for an encoded one. Raise LookupError if it encodes no category."""
        if self.rules.categories == "codes" and key in self._codes:
            by_code = {code: level for level, code in self._codes[key].items()}
            return key, by_code[int(value) if value % 1 == 0 else -1]
        for name, levels in self._codes.items():
            if key != name and comes_from(key, name):
                by_one_hot = {(self.key(name, level), 1.0): level for level in levels}
                return name, by_one_hot[key, value]
        if self.rules.numbers == "standardised" and key in self._mean:
            return key, self._mean[key] + value * self._deviation[key]
        return key, value + self._lowest.get(key, 0.0) if self.rules.numbers == "non-negative" else value

    def _number(self, name: str, value: float) -> float:
        mean = self._mean.get(name, 0.0)
        if math.isnan(value) and self.rules.missing_numbers != "kept":
            self.ever_missing.add(name)
            value = mean
        if self.rules.numbers == "non-negative":
            return max(value - self._lowest.get(name, 0.0), 0.0)
        if self.rules.categories == "codes":
            return value
        deviation = self._deviation.get(name, 0.0)
        return (value - mean) / deviation if deviation else 0.0


def is_category(value: Any) -> bool:
    return value is None or isinstance(value, str)
