"""The base of all stored and configured data."""

from typing import Any

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel


class Model(BaseModel):
    """Frozen data: snake_case in Python, camelCase in files."""

    model_config = ConfigDict(
        frozen=True,
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        # Schemas are built on first use, so that short commands start at once.
        defer_build=True,
    )

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class Strict(Model):
    """Data that people or models write, where an unknown key is a mistake."""

    model_config = ConfigDict(extra="forbid")
