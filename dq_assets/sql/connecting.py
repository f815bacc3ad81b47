"""SQL databases by URL, with errors that never hold the password."""

from typing import Any

import sqlalchemy as sa

from dq_assets.errors import DqError, needs

_DRIVERS = {
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mariadb+pymysql",
}
_EXTRAS = {"psycopg": "postgres", "pymysql": "mysql"}


def address_of(url: str | sa.URL, key: str) -> sa.URL:
    try:
        address = sa.make_url(url)
    except sa.exc.ArgumentError, ValueError:
        raise DqError(f"`{key}` is not a SQLAlchemy URL, such as postgresql://user:password@host/database.") from None
    return address.set(drivername=_DRIVERS.get(address.drivername, address.drivername))


def engine_at(address: sa.URL, **options: Any) -> sa.Engine:
    if (driver := address.drivername.partition("+")[2]) in _EXTRAS:
        needs(driver, _EXTRAS[driver])
        options.setdefault("connect_args", {"connect_timeout": 10})
    try:
        return sa.create_engine(address, hide_parameters=True, **options)
    except sa.exc.ArgumentError:
        raise DqError(f"SQLAlchemy knows no database `{address.drivername}`.") from None
    except ImportError as error:
        raise DqError(f"The database's driver is not installed. Run `pip install {error.name}`.") from None


def shown(address: sa.URL) -> str:
    return address.set(query={}).render_as_string(hide_password=True)


def failure(what: str, address: sa.URL, error: sa.exc.SQLAlchemyError) -> DqError:
    reason = str(getattr(error, "orig", None) or error).strip().splitlines()[0]
    reason = reason.partition(" with text '")[0]  # SQLite quotes a value that it cannot decode.
    reason = reason.replace(address.password, "***") if address.password else reason
    return DqError(f"{what} at {shown(address)} failed: {reason}")
