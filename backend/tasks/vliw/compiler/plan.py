"""A plan switches and tunes the compiler's passes. Every default is off."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

MOST_REFINEMENTS, MOST_REWRITES, LONGEST_RULE = 10_000, 16, 400


class Rewrite(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    rule: str = Field(max_length=LONGEST_RULE)
    """As in `rules.py`, with the variables x, y, z and b."""
    percent: int = Field(default=100, ge=1, le=100)
    """Of the places where it matches. Work that moves to an idle engine can fill that one up."""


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
    repack: bool = False
    """When scheduling, go forward and backward in turn, and allocate scratch afterwards."""
    algebra: bool = False
    """Move constants through xor, toward data that is prepared once."""
    balance_lookups: bool = False
    """Choose among gather, select and multiply-add for each lookup and group, by engine load."""
    prepare_tables: bool = False
    """When balancing and repacking, consider gathering from a copy with the constants folded in."""
    pair_lookups: bool = False
    """When balancing and repacking, consider tables in which one `vload` serves two lookups."""
    derive_constants: bool = False
    """When repacking, add up the addresses of neighbouring vectors in place of loading each."""

    select_span: int = Field(default=0, ge=0, le=64, strict=False)
    """With range analysis, a gather over at most this many addresses becomes selects."""
    groups_in_flight: int = Field(default=1, ge=1, le=256, strict=False)
    """Scratch allocation: how many groups of items may hold scratch at once."""
    stagger: int = Field(default=0, ge=0, le=256, strict=False)
    """By how many cycles each group's priorities trail those of the group before."""
    gather_weight: int = Field(default=1, ge=1, le=64, strict=False)
    """How many cycles a gather counts for in those priorities."""
    load_reserve: int = Field(default=0, ge=0, le=90, strict=False)
    """The percentage of the load slots that balancing leaves out of its count."""
    flow_reserve: int = Field(default=0, ge=0, le=90, strict=False)
    """The same for the flow slot."""
    refinements: int = Field(default=0, ge=0, le=MOST_REFINEMENTS, strict=False)
    """How many steps of local search follow the repacking."""
    seed: int = Field(default=0, ge=0, lt=2**31, strict=False)
    """The seed of the local search."""
    rewrites: tuple[Rewrite, ...] = Field(default=(), max_length=MOST_REWRITES, strict=False)
    """Each is proved, and then applied in this order."""
