"""A plan switches and tunes the compiler's passes. Every default is off."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field


class Plan(BaseModel):
    """Plans are stored, so a field never changes its meaning and a new one defaults to off."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    version: Literal[1] = 1

    vectorize: bool = False
    """Work on eight items at once."""
    keep_in_scratch: bool = False
    """Pass values on in scratch, and store only the results."""
    strength_reduction: bool = False
    """Fold chains of adds, shifts and multiplies into `multiply_add`."""
    range_analysis: bool = False
    """Remove tests and loads whose outcome follows from the declared facts."""
    schedule: bool = False
    """Fill bundles by list scheduling."""
    offload: bool = False
    """When scheduling, move vector work to idle scalar slots."""

    select_span: int = Field(default=0, ge=0, le=64, strict=False)
    """With range analysis, a gather over at most this many addresses becomes selects."""
    groups_in_flight: int = Field(default=1, ge=1, le=256, strict=False)
    """Scratch allocation: how many groups of items may hold scratch at once."""
    stagger: int = Field(default=0, ge=0, le=256, strict=False)
    """By how many cycles each group's priorities trail those of the group before."""
    gather_weight: int = Field(default=1, ge=1, le=64, strict=False)
    """How many cycles a gather counts for in those priorities."""
