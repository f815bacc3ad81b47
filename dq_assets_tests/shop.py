"""A small project to try things on, driven as a user would drive it."""

import io
import json
import sqlite3
import textwrap
import time
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from datetime import date

from dq_assets.cli.app import main
from dq_assets.ledger.records import Run
from dq_assets.project.project import Project
from dq_assets.runs.execute import run_table
from dq_assets.status.view import status

PATIENCE = 240  # Seconds. Only a failing test waits this long.
DAILY = "partition: {column: day, start: 2026-01-01, end: 2026-01-09}\n"
LOADED = 'load: {path: "in/{date}.csv"}\n' + DAILY


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, f"Waited {PATIENCE} s for {what}."
        time.sleep(0.2)
    return found


def jan(day):
    return date(2026, 1, day)


@dataclass
class Ended:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def dq(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        try:
            main([str(each) for each in arguments])
        except SystemExit as stop:
            return Ended(stop.code or 0, out.getvalue(), err.getvalue())
    raise AssertionError("the command did not exit")


class Shop:
    def __init__(self, root, settings=""):
        self.root = root
        self.write("dq.yaml", settings)

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())
        return path

    def table(self, name, yaml, sql=None):
        schema, table = name.split(".")
        if sql:
            self.write(f"tables/{schema}/{table}.sql", sql)
        self.write(f"tables/{schema}/{table}.yaml", (f"sql: {table}.sql\n" if sql else "") + textwrap.dedent(yaml))

    def land(self, day, *lines):
        return self.write(f"in/{jan(day)}.csv", "\n".join(lines) + "\n")

    @property
    def project(self):
        return Project(self.root)

    def dq(self, *arguments):
        return dq(*arguments, "--project", self.root)

    def run(self, name, *days):
        """The path alone, without Dagster. Returns the attempts."""
        project = self.project
        with project.engine() as engine, project.database.lease() as lease:
            return run_table(project, engine, project.table(name), [jan(day) for day in days] or [None], Run(), lease)

    def lights(self, name, *days):
        return [each.light or each.outcome for each in self.run(name, *days)]

    def states(self, name):
        return {
            each.latest.partition_key and each.latest.partition_key.day: each.state
            for each in status(self.project, [name])
        }

    def ledger(self):
        return sqlite3.connect(self.root / ".dq/ledger.db")

    def view(self):
        """The states of all tables, as the SQL view has them."""
        states = {}
        for name, key, light in self.ledger().execute("select table_name, partition_key, light from lights"):
            states.setdefault(name, {})[int(key[-2:]) if key else None] = light
        return states

    def open_alerts(self):
        return [each["title"] for each in self.dq("alerts", "--open", "--json").json]

    def rows(self, sql):
        ended = self.dq("query", sql, "--json")
        assert ended.code == 0, ended.err
        return [tuple(row.values()) for row in ended.json]


def result(attempt, name):
    return next(each for each in attempt.results if each.name == name)
