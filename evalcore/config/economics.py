"""What a contact costs, and what it is assumed to bring in."""

from pydantic import (
    Field,
)

from evalcore.config.section import Section
from evalcore.config.values import (
    Number,
    Share,
)


class Economics(Section):
    cost: Number = Field(ge=0, description="The cost of one contact.")
    save_rate: Share = Field(description="The assumed share of contacted churners who stay.")
    value: Number = Field(ge=0, description="The value of one saved customer.")

    @property
    def churner_worth(self) -> float:
        """What contacting a certain churner is expected to bring in, before its cost."""
        return self.save_rate * self.value

    @property
    def break_even(self) -> float:
        """The precision at which contact neither gains nor loses; 1 when no list can gain."""
        return self.cost / self.churner_worth if self.churner_worth > self.cost else 1.0

    def gain(self, contacts: float, churners: float) -> float:
        """Expected gain over contacting nobody."""
        return self.churner_worth * churners - self.cost * contacts

    def net_gain(self, churn_prevented: float) -> float:
        """The gain of one contact that lowers the chance of churn by this much, whatever `save_rate` assumes."""
        return churn_prevented * self.value - self.cost
