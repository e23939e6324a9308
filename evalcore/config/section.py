"""What every table of the config has in common."""

from pydantic import BaseModel, ConfigDict, ValidationInfo, field_validator

from evalcore.config.values import CREDENTIALS


class Section(BaseModel):
    """A table of the config: frozen, with no unknown key and no login in any value."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True, serialize_by_alias=True
    )

    @field_validator("*")
    @classmethod
    def _no_credentials(cls, value: object, info: ValidationInfo) -> object:
        """Any value but a query may be kept in the ledger or quoted in a message."""
        if info.field_name != "query" and not isinstance(value, Section) and CREDENTIALS.search(str(value)):
            raise ValueError("it holds a login, which would be stored and shown. Secrets belong in the environment")
        return value
