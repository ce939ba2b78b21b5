"""Turns a section's dataclasses back into the JSON that they were checked from."""

from dataclasses import fields, is_dataclass
from typing import Any


def plain(value: Any) -> Any:
    """Unknown figures are left out, and the keys kept in `extra` come back."""
    if is_dataclass(value):
        known = {item.name: getattr(value, item.name) for item in fields(value)}
        extra = known.pop("extra")
        value = {**{name: item for name, item in known.items() if item is not None}, **extra}
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, tuple) else value
