"""JSON Schemas of the files in `.maf/`, for editors. `make schemas` writes them to `schemas/`."""

import json
import sys
from pathlib import Path

from pydantic import BaseModel

from maf_ci.config.harness import HarnessFile
from maf_ci.config.policy import PolicyFile
from maf_ci.config.roles import RolesFile
from maf_ci.config.settings import Settings
from maf_ci.config.verify import VerifyRules

_MODELS: dict[str, type[BaseModel]] = {
    "config": Settings,
    "harness": HarnessFile,
    "policy": PolicyFile,
    "roles": RolesFile,
    "verify": VerifyRules,
}
_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def schemas() -> dict[str, str]:
    """The text of each schema, by its file's name."""
    return {
        f"{name}.schema.json": json.dumps(_DIALECT | model.model_json_schema(), indent=2) + "\n"
        for name, model in _MODELS.items()
    }


if __name__ == "__main__":
    for name, text in schemas().items():
        Path(sys.argv[1], name).write_text(text, encoding="utf-8")
