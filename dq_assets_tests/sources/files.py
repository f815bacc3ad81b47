"""Writes small files and reads them back as the product does."""

import io
import os
import zipfile
from contextlib import contextmanager

import xlsxwriter

from dq_assets.config.source import ReadOptions
from dq_assets.engines.registry import open_engine
from dq_assets.sources.standalone import open_data
from dq_assets.sql import types
from dq_assets.sql.types import Schema


def read(data, columns=(), timezone="UTC", **options):
    declared = Schema((name, types.canonical(type_)) for name, type_ in dict(columns).items())
    with open_engine(timezone) as engine:
        return engine.records(open_data(engine, data, ReadOptions(**options), declared).relation.select())


def saved(tmp_path, content, name="a.csv"):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tmp_path / name


def column(tmp_path, *values, **options):
    return [row["x"] for row in read(saved(tmp_path, "n\tx\n" + "".join(f"1\t{one}\n" for one in values)), **options)]


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(*rows):
    """A text cell that starts with `#` is written as that error."""
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        for line, row in enumerate(rows):
            for index, cell in enumerate(row):
                if isinstance(cell, str) and cell.startswith("#"):
                    sheet.write_formula(line, index, "=1/0", None, cell)
                else:
                    sheet.write(line, index, cell)
    return buffer.getvalue()


@contextmanager
def unreadable(folder):
    user = os.geteuid()
    folder.chmod(0)
    os.seteuid(user or 65534)  # Root may read anything.
    try:
        yield
    finally:
        os.seteuid(user)
        folder.chmod(0o755)
