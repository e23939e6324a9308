"""What a contact costs, and what it is assumed to bring in."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, WrapValidator

from evalcore.config.section import Section
from evalcore.config.values import Name, Number, Share

TERMS = ("cost", "save_rate", "value")

Amount = Annotated[Number, Field(ge=0, allow_inf_nan=False)]


class Economics(Section):
    """Three plain numbers, which records keep. Where the config names a column, its number is a mean over a list."""

    cost: Amount = Field(description="The cost of one contact.")
    save_rate: Share = Field(description="The assumed share of contacted churners who stay.")
    value: Amount = Field(description="The value of one saved customer.")
    averaged: tuple[str, ...] = Field((), description="The terms that are such means.")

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


class Column(Section):
    """A term of `[economics]` that differs by customer."""

    column: Name = Field(description="The batch column that holds each customer's own figure.")


def _or_column(number: Any) -> WrapValidator:
    """Reads a table as a column and all else as a number, so that a mistake gets one message and not two."""
    plain_number = TypeAdapter(number, config=ConfigDict(defer_build=True))

    def read(given: object, _either: object) -> object:
        if not isinstance(given, dict | Column):
            return plain_number.validate_python(given)
        try:
            return Column.model_validate(given)
        except ValidationError:
            raise ValueError('give a number, or a batch column as in { column = "ltv" }') from None

    return WrapValidator(read)


class EconomicsSection(Section):
    """The config's `[economics]`. `rules.contact.prices` turns it into plain numbers."""

    cost: Annotated[Amount | Column, _or_column(Amount)] = Field(
        description="The cost of one contact: a number, or a batch column."
    )
    save_rate: Annotated[Share | Column, _or_column(Share)] = Field(
        description="The assumed share of contacted churners who stay: a number, or a batch column."
    )
    value: Annotated[Amount | Column, _or_column(Amount)] = Field(
        description="The value of one saved customer: a number, or a batch column."
    )

    @property
    def columns(self) -> dict[str, str]:
        """The batch column of each term that has one, by "cost", "save_rate" or "value"."""
        given = {term: getattr(self, term) for term in TERMS}
        return {term: source.column for term, source in given.items() if isinstance(source, Column)}

    @property
    def numbers(self) -> dict[str, float]:
        """The terms that are the same for every customer."""
        return {term: getattr(self, term) for term in TERMS if term not in self.columns}

    def with_figures(self, figures: Mapping[str, float]) -> Economics:
        """Its numbers, and for each of its columns the figure of that term."""
        from_columns = {term: figures[term] for term in self.columns}
        return Economics.model_validate({**self.numbers, **from_columns, "averaged": tuple(self.columns)})
