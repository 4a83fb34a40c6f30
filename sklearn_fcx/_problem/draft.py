"""A draft of the rules, which `constraints` takes alone or beside other rules."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from .rule import Rule


@dataclass(frozen=True, repr=False, kw_only=True)
class Draft:
    """The parameters of these names. Its `str` is Python that assigns them."""

    constraints: list[Rule]
    ordinal_features: dict[Any, list[Any]]
    categorical_features: list[Any]
    _source: str

    def __repr__(self) -> str:
        return self._source


def split_draft(constraints: Any) -> tuple[Any, Draft | Literal["draft"] | None]:
    """The parameter `constraints` without its draft, and the draft if it has one."""
    entries = list(constraints) if isinstance(constraints, list | tuple) else [constraints]
    drafts = [entry for entry in entries if is_draft(entry)]
    if len(drafts) > 1:
        raise ValueError(f"constraints holds {len(drafts)} drafts. Give one.")
    if not drafts:
        return constraints, None
    return [entry for entry in entries if not is_draft(entry)], drafts[0]


def is_draft(entry: Any) -> bool:
    return isinstance(entry, Draft) or (isinstance(entry, str) and entry == "draft")
