"""Dataclass fields that carry their own help and limits, so that flags and checks are made from them."""

from dataclasses import dataclass, field, fields
from typing import Any

from pcdreamer.errors import InputError


def setting(
    default: Any,
    meaning: str,
    low: float | None = None,
    high: float = 2**31 - 1,
    *,
    choices: tuple[str, ...] | None = None,
    fixed: bool = False,
) -> Any:
    """A `fixed` setting cannot change once a run has begun."""
    limits = None if low is None else (low, high)
    return field(
        default=default, metadata={"help": meaning, "limits": limits, "choices": choices, "fixed": fixed}
    )


@dataclass(frozen=True)
class Checked:
    def __post_init__(self) -> None:
        for each in fields(self):
            value, limits, choices = (
                getattr(self, each.name),
                each.metadata["limits"],
                each.metadata["choices"],
            )
            if limits and not limits[0] <= value <= limits[1]:
                raise InputError(f"{each.name} must be from {limits[0]} to {limits[1]}, not {value}")
            if choices and value not in choices:
                raise InputError(f"{each.name} must be one of {', '.join(choices)}, not {value}")
