"""A tool's input schema, as short as it can be for a model."""

from typing import Any

_BOUNDS = ("minLength", "maxLength", "minItems", "maxItems", "minimum", "maximum", "exclusiveMinimum")


def for_a_model(schema: dict[str, Any], *, keep_bounds: bool) -> dict[str, Any]:
    """The built-in tools' bounds lie beyond real use, and a call that breaks one is told so."""
    fields = {name: _field(field, keep_bounds) for name, field in schema["properties"].items()}
    dropped = ("title",) if keep_bounds else ("title", "additionalProperties")
    return {key: value for key, value in schema.items() if key not in dropped} | {"properties": fields}


def _field(field: dict[str, Any], keep_bounds: bool) -> dict[str, Any]:
    if keep_bounds:
        return {key: value for key, value in field.items() if key != "title"}
    # A field that may be null may as well be left out.
    kinds = [kind for kind in field.get("anyOf", ()) if kind != {"type": "null"}]
    if len(kinds) == 1:
        field = {key: value for key, value in field.items() if key != "anyOf"} | kinds[0]
    return {key: value for key, value in field.items() if key not in ("title", "default", *_BOUNDS)}
