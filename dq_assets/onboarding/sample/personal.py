"""Finds the columns and fields whose names suggest personal data or secrets."""

import re

from dq_assets.sql import paths
from dq_assets.sql.types import Schema

_PERSONAL = re.compile(
    r"(?i)e.?mail|phone|passw|token|secret|(?<![a-z])ssn|iban|card.?n|birth|salary|(?:first|last|full|sur).?name|"
    r"(?:given|family|middle|maiden).?name|(?:api|access|private).?key|credential|passport|social.?sec|credit.?card|"
    r"(?:national|tax).?id|(?<![a-z])(?:dob|pwd|cvv|cvc)(?![a-z])"
)


def personal_paths(schema: Schema) -> list[str]:
    def is_personal(path: paths.Path) -> bool:
        return bool(_PERSONAL.search(path.steps[-1].name if path.steps else path.column))

    return [path.name for path in paths.walk(schema, enter=lambda path: not is_personal(path)) if is_personal(path)]
