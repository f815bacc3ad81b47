"""Decides between two readings of a column that both fit: 01/02/2026, or 1,234."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from dq_assets.errors import DqError
from dq_assets.sources.choices import Choice
from dq_assets.sources.fields import Field
from dq_assets.sources.raw import Raw
from dq_assets.sources.spellings import FRACTION
from dq_assets.sources.wanted import Styles
from dq_assets.sql import trees, types
from dq_assets.sql.relation import Session
from dq_assets.sql.types import TIMES


def rival_of(choices: Sequence[Choice]) -> Choice | None:
    """Another choice that may read the same text as other values than the first does."""
    style = choices[0].style
    return next((choice for choice in choices if style and choice.style not in (None, style)), None)


def shown_by(choices: Mapping[Field, Sequence[Choice]]) -> dict[str, str]:
    """The style of each field that can be read in only one."""
    return {field.key: style for field, own in choices.items() if (style := own[0].style) and not rival_of(own)}


def decide(
    session: Session, raw: Raw, field: Field, choices: Sequence[Choice], shown: Mapping[str, str], settled: Styles
) -> tuple[Choice, bool]:
    """The right one of the choices, which all rows fit, and whether there is evidence for its style."""
    first, rival = choices[0], rival_of(choices)
    assert rival

    def some(condition: str, **parts: object) -> bool:
        test = field.anywhere(trees.template(condition, x=field.value, **parts))
        return bool(session.rows(raw.relation.select(trees.literal(1), where=test).limit(1)))

    if not some(":a IS DISTINCT FROM :b", a=first.value, b=rival.value):
        return first, False
    delimiters = {files.layout.delimiter for files in raw.csv}
    evidence = _evidence(field.key, shown, settled, ";" in delimiters)
    agreed = [choice for choice in (first, rival) if choice.style in evidence]
    if len(agreed) == 1:
        return agreed[0], True
    if types.kind(first.type) in TIMES:
        year = "%y" if first.spelling and "{4}" not in first.spelling.pattern else "%Y"
        mark = "/" if some("CONTAINS(:x, '/')") else "-"
        day_first, month_first = (mark.join((*order, year)) for order in (("%d", "%m"), ("%m", "%d")))
        raise DqError(
            f"The dates in `{field.path.name}` can be read day first or month first. "
            f'Set `date_format` to "{day_first}" or "{month_first}".'
        )
    # 2.500 is a fraction unless something speaks against it. Beside a bare 17, it is not how programs print those.
    is_plain = first.spelling and first.spelling.reading == FRACTION.reading and not agreed and ";" not in delimiters
    if is_plain and not (some("NOT CONTAINS(:x, '.')") and (delimiters != {","} or some(":x LIKE '%.%0'"))):
        return first, False
    raise DqError(
        f"The numbers in `{field.path.name}`, written like 1,234 or 1.234, can be read as thousands or as fractions. "
        'Set `decimal` to "." or ",".'
    )


def _evidence(key: str, shown: Mapping[str, str], settled: Styles, has_semicolons: bool) -> set[str]:
    """The field's own past, unless another field shows that the source has changed; or else the other fields."""
    past: dict[str, set[str]] = defaultdict(set)
    for name, style in settled:
        past[name].add(style)
    if key in past:
        return past[key] | {style for name, style in shown.items() if name in past and style not in past[name]}
    others = {*shown.values(), *(style for _, style in settled)}
    # Where semicolons suggest a decimal comma, another column's 1.2 may be a version.
    return others - {"."} if has_semicolons else others
