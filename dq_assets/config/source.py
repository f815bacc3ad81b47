"""Where outside data is stored and how it is written: the keys of `load:` and `external:`."""

import codecs
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from dq_assets.config.model import Lowered, Model, Names

Format = Literal["csv", "json", "parquet", "excel", "duckdb", "delta", "hudi"]


class ReadOptions(Model):
    format: Annotated[Format | None, Lowered] = Field(None, description="Default: from the file's ending.")
    delimiter: str | None = Field(None, description="CSV. Default: found among comma, semicolon, tab and bar.")
    encoding: str = Field("utf-8", description="CSV and JSON, such as cp1252 or utf-16.")
    header_row: int | None = Field(
        None, ge=1, description="CSV and Excel. Default: the first full row, below any title."
    )
    header: bool | None = Field(
        None,
        description="CSV and Excel. `false`: there is none, and `columns:` names the columns in order. "
        "`true`: there is one, even if it looks like data.",
    )
    skip_rows: int | None = Field(
        None, ge=0, description="CSV and Excel: rows right under the header that are not data."
    )
    footer_rows: int | None = Field(
        None, ge=0, description="CSV and Excel: last rows that are not data, such as totals."
    )
    pad_short_rows: bool = Field(False, description="CSV: a row may leave off its last fields, which are then NULL.")
    number_repeated_names: bool = Field(False, description="CSV and Excel: a second column `a` is named `a_2`.")
    sheet: str | None = Field(None, description="Excel. Default: the only sheet that holds anything.")
    table: str | None = Field(None, description="A database's table or view. Default: a DuckDB file's only one.")
    date_format: str | None = Field(
        None, description="A strptime pattern, such as `%d/%m/%Y`; or `excel` for day numbers."
    )
    first_year: int | None = Field(
        None, ge=1000, le=9000, description="The earliest year that a two-digit year can mean, such as 1930."
    )
    truncate_nanoseconds: bool = Field(
        False, description="Truncate timestamps to the microseconds that the lake holds."
    )
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark, where the data leaves it open.")
    null_values: Names = Field((), description="Text that means missing, besides an empty field.")

    @model_validator(mode="after")
    def _one_header(self) -> Self:
        if self.header is False and (self.header_row or self.number_repeated_names):
            raise ValueError("With `header: false` there is no header to read. Use `skip_rows` for rows above the data")
        return self

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "".encode(name)
        except LookupError:
            raise ValueError(f"`{name}` is not an encoding. Try utf-8, cp1252 or utf-16") from None
        return codecs.lookup(name).name

    @field_validator("delimiter")
    @classmethod
    def _one_character(cls, delimiter: str) -> str:
        delimiter = "\t" if delimiter in ("\\t", "tab") else delimiter
        if len(delimiter) != 1:
            raise ValueError("It must be one character, or `tab`")
        return delimiter

    @field_validator("null_values", mode="before")
    @classmethod
    def _null_is_a_word(cls, values: Any) -> Any:
        # YAML reads an unquoted NULL as nothing, but here it can only mean the word.
        if isinstance(values, list) and None in values:
            return [*(value for value in values if value is not None), "NULL", "null", "Null"]
        return values


class SourceConfig(ReadOptions):
    path: str = Field("", description="A file, folder, glob or URL. `{date}` or `{date:%Y%m%d}` is the day.")
    url: str | None = Field(None, repr=False, description="Or a database's SQLAlchemy URL, with `table` or `query`.")
    query: str | None = Field(None, description="A SELECT in the database's own dialect.")
    storage_options: dict[str, str] | None = Field(None, repr=False, description="Default: the project's.")
    rolling: bool | None = Field(
        None,
        description="What it means when a day loses its oldest rows or files. `true`: they aged out, and the day stays "
        "as published. `false`: they were deleted, and leave the day too. Default: the day is red.",
    )

    @model_validator(mode="after")
    def _path_or_url(self) -> Self:
        if bool(self.path) == bool(self.url):
            raise ValueError("A source needs `path`, or else `url`")
        if (self.url and bool(self.query) == bool(self.table)) or (self.query and not self.url):
            raise ValueError("`url` needs one of `table` and `query`, and `query` needs `url`")
        if self.query and "{{" in self.query:
            raise ValueError("A source's `query` takes no `{{ date }}`: its rows are filtered by the partition column")
        return self

    @property
    def by_day(self) -> bool:
        return "{date" in self.path
