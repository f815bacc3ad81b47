import sqlite3
from concurrent.futures import ThreadPoolExecutor

from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from dq_assets.ledger.tables import REVISION, metadata


def test_the_migrations_make_todays_tables(shop):
    with shop.project.database.connect() as connection:
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == REVISION
        assert compare_metadata(context, metadata) == []


def test_a_ledger_from_a_newer_version_is_refused_by_name(shop):
    shop.dq("status")
    with sqlite3.connect(shop.root / ".dq/ledger.db") as connection:
        connection.execute("update alembic_version set version_num = '9999'")
    assert "format 9999, from a newer dq-assets" in shop.dq("status").err


def test_threads_that_open_a_project_s_ledger_at_once_get_the_same(shop):
    project = shop.project
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: project.database, range(4)))) == 1
