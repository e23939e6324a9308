"""The config's rules for who may be listed and handed out."""

from pydantic import (
    Field,
)

from evalcore.config.section import Section
from evalcore.config.values import (
    Count,
    Days,
    Name,
    Share,
)


class GroupThresholds(Section):
    column: Name = Field(description="The categorical feature that names a customer's group.")
    values: dict[Name, Share] = Field(min_length=1, description="The threshold of each group that has its own.")


class Contact(Section):
    cap: Count = Field(200, description="The most customers on a list, holdouts included.")
    threshold: Share = Field(description="The lowest score that may be listed.")
    thresholds: GroupThresholds | None = None
    cooldown_days: Days = Field(28, description="Days before a customer on a released list may be listed again.")
    holdout_share: Share = Field(0.2, lt=1, description="The share of customers who are listed but never contacted.")
    salt: str = Field("churnwatch", description="Varies which customers are holdouts.")
