"""One reader for each format, which `reader` finds by the format's name and imports when it is needed.

A file format is the module `NAME_files`, with `read(context, files) -> list[RawRows]`. It gets one folder's files,
local and unpacked. A table format is the module `NAME_table`, with `read(context, listing) -> Relation`.
"""

from pathlib import Path
from typing import NamedTuple

from dq_assets.config.source import ReadOptions
from dq_assets.sources.expected import Expected
from dq_assets.sql.relation import Session


class ReadContext(NamedTuple):
    session: Session
    options: ReadOptions
    expected: Expected
    scratch: Path
