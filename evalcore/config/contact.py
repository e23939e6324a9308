"""The config's rules for who may be listed and handed out."""

from datetime import date
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from evalcore.config.section import Section
from evalcore.config.sources import Source
from evalcore.config.values import (
    Count,
    Days,
    Location,
    Name,
    Number,
    Share,
)
from evalcore.digest import digest

ID_COLUMN = "customer_id"  # in the gate's rows and the export, whatever the batch calls it
EXACT = "_json"  # ends the name of an exported column that holds another's cells unaltered


class GroupThresholds(Section):
    """The config's `[contact.thresholds]`: groups of customers with a threshold of their own."""

    column: Name = Field(description="The categorical feature that names a customer's group.")
    values: dict[Name, Number] = Field(min_length=1, description="The threshold of each group that has its own.")


class Exclude(Source):
    """The config's `[contact.exclude]`: who must not be contacted, by a column of the batch or a list of ids."""

    column: Name | None = Field(None, description="A yes/no column of the batch, where yes excludes.")
    consent: Name | None = Field(None, description="A yes/no column of the batch, where all but yes excludes.")
    blank: Literal["contact", "exclude"] | None = Field(
        None, description="What a blank in `column` means. Default: it excludes, if other rows say no."
    )
    excluded_at: Name | None = Field(None, description="The source's column of opt-out times, for past batches.")
    accept_on: date | None = Field(None, description="On this day, a sharp fall in exclusions is accepted.")

    @property
    def columns(self) -> tuple[str, ...]:
        """The batch's columns that exclude."""
        return tuple(name for name in (self.column, self.consent) if name)

    @property
    def has_source(self) -> bool:
        """Whether there is an opt-out list to read."""
        return self.path is not None or self.query is not None

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if self.path is not None and self.query is not None:
            raise ValueError("give only one of `path` and `query`")
        if not (self.columns or self.has_source):
            raise ValueError("give a `column` or `consent` of the batch, or the `path` or `query` of a list of ids")
        if self.column and self.column == self.consent:
            raise ValueError("`column` and `consent` are opposites, so one column cannot be both")
        if self.excluded_at and not self.has_source:
            raise ValueError("`excluded_at` is a column of the list of ids, so give its `path` or `query`")
        if "{date}" in (self.path or ""):
            raise ValueError("`path` is read as it is now, so it cannot hold {date}")
        return self


class Contact(Section):
    """The config's `[contact]`: how a list is built, and what the sender gets."""

    cap: Count = Field(200, description="The most customers on a list, holdouts included.")
    threshold: Number = Field(description="The lowest score that may be listed.")
    thresholds: GroupThresholds | None = None
    cooldown_days: Days = Field(28, description="Days before a customer on a released list may be listed again.")
    holdout_share: Share = Field(0.2, lt=1, description="The share of customers who are listed but never contacted.")
    salt: str = Field("churnwatch", description="Varies which customers are holdouts.")
    columns: tuple[Name, ...] = Field((), description="Batch columns that the sender gets beside the id, as text.")
    exclude: Exclude | None = None
    exclude_leavers: bool = Field(True, description="Keep off the list whoever has left, by the label feed.")
    shares_with: tuple[Location, ...] = Field(
        (), description="The configs of programmes whose cooldown and holdouts this one honours."
    )

    @field_validator("columns")
    @classmethod
    def _distinct(cls, columns: tuple[str, ...]) -> tuple[str, ...]:
        names = [name + ending for name in (ID_COLUMN, *columns) for ending in ("", EXACT)]
        if len(set(names)) < len(names):
            raise ValueError(f"name each column once, and leave out {ID_COLUMN}, which the sender always gets")
        return columns

    @property
    def screening_terms(self) -> str:
        """Names the settings that only a check can apply to a list. Empty if none is set."""
        rule = None
        if self.exclude:
            no_bearing = {"path", "query", "url_env", "owner", "accept_on", "excluded_at"}
            rule = self.exclude.model_dump(mode="json", exclude=no_bearing, exclude_defaults=True)
            rule["has_source"] = self.exclude.has_source
        terms = [rule, sorted(self.shares_with), sorted(self.columns)]
        return digest(terms) if any(terms) else ""
