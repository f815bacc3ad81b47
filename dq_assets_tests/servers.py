"""Real servers on loopback, each started once for a test process."""

import glob
import os
import shutil
import subprocess
import sys
import tempfile
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import sqlalchemy as sa

from dq_assets.sql.connecting import address_of
from dq_assets_tests.inbox import HOST, free_port
from dq_assets_tests.shop import wait_until

AS_ROOT = os.geteuid() == 0


def program(name, *folders):
    if not (found := shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *folders]))):
        pytest.skip(f"{name} is not installed")
    return found


@contextmanager
def running(command, **options):
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, **options)
    try:
        yield process
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(5)
        process.kill()


def execute(url, *statements):
    engine = sa.create_engine(address_of(url, "url"), isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
    with engine.connect() as connection:
        for statement in statements:
            found = connection.execute(sa.text(statement))
        return [tuple(row) for row in found] if found.returns_rows else None


def answering(url):
    def answers():
        with suppress(sa.exc.OperationalError):
            return execute(url, "select 1")

    wait_until(answers, "the database to start")
    return url


@pytest.fixture(scope="session")
def postgresql():
    initdb, port = Path(program("initdb", *glob.glob("/usr/lib/postgresql/*/bin"))), free_port()
    user = {"user": "nobody", "cwd": "/"} if AS_ROOT else {}  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        subprocess.run(
            [initdb, "-D", f"{folder}/data", "-U", "dq", "-A", "trust", "-E", "UTF8", "-N"],
            check=True,
            capture_output=True,
            **user,
        )
        with running(
            [initdb.with_name("postgres"), "-D", f"{folder}/data", "-h", HOST, "-p", port, "-k", "", "-F"], **user
        ):
            yield answering(f"postgresql://dq@{HOST}:{port}/postgres")


@pytest.fixture(scope="session")
def mariadb():
    server, port = program("mariadbd", "/usr/sbin"), free_port()
    with tempfile.TemporaryDirectory() as folder:
        common = ["--no-defaults", f"--datadir={folder}/data", *(["--user=root"] if AS_ROOT else [])]
        subprocess.run(
            [program("mariadb-install-db"), *common, "--auth-root-authentication-method=normal"],
            check=True,
            capture_output=True,
        )
        with running(
            [
                server,
                *common,
                f"--port={port}",
                f"--bind-address={HOST}",
                f"--socket={folder}/socket",
                "--innodb-flush-log-at-trx-commit=0",
            ]
        ):
            yield answering(f"mysql://root@{HOST}:{port}/mysql")


@pytest.fixture(scope="session")
def mysql():
    """MySQL itself, 9.6 or later. Debian's `mysqld` is MariaDB's, so it is not looked for on the PATH."""
    server = program(os.environ.get("MYSQLD") or str(Path.home() / ".cache/dq-assets/mysql/bin/mysqld"))
    with tempfile.TemporaryDirectory() as folder:
        common = [server, "--no-defaults", f"--datadir={folder}/data", *(["--user=root"] if AS_ROOT else [])]
        common += ["--innodb-flush-method=nosync", "--innodb-doublewrite=OFF", "--skip-log-bin"]
        subprocess.run([*common, "--initialize-insecure"], check=True, capture_output=True)
        address = [f"--port={(port := free_port())}", f"--bind-address={HOST}", f"--socket={folder}/socket"]
        with running([*common, *address, "--mysqlx=OFF", "--performance-schema=OFF"]):
            yield answering(f"mysql://root@{HOST}:{port}/mysql")


def empty_database(server):
    """The URL of a new database on the server."""
    execute(server, f"create database {(name := f't{uuid.uuid4().hex}')}")
    return f"{server.rpartition('/')[0]}/{name}"


@pytest.fixture(params=["postgresql", "mariadb"])
def database(request):
    return empty_database(request.getfixturevalue(request.param))


@pytest.fixture(scope="session")
def s3():
    """The store's options."""
    import socket

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex((HOST, port)) == 0

    with running([sys.executable, "-m", "moto.server", "-H", HOST, "-p", port := free_port()]):
        wait_until(listens, "the S3 server to start")
        yield {
            "AWS_ENDPOINT_URL": f"http://{HOST}:{port}",
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_REGION": "eu-west-1",
            "AWS_ALLOW_HTTP": "true",
        }


@pytest.fixture(scope="session")
def spark():
    from dq_assets.engines.spark.session import session_of

    program("java")
    # Compiling each query would take longer than running it on a few rows.
    uncompiled = {"sql.codegen.wholeStage": "false", "sql.codegen.factoryMode": "NO_CODEGEN"}
    return session_of({"sql.warehouse.dir": tempfile.mkdtemp(), "sql.shuffle.partitions": "2", **uncompiled})


@contextmanager
def jobs_of(spark):
    """A list that, on leaving, holds the Spark jobs that were started inside."""
    jobs, context, group = [], spark.sparkContext, uuid.uuid4().hex
    context.setJobGroup(group, "counted")
    yield jobs
    context._jsc.sc().listenerBus().waitUntilEmpty()
    jobs += context.statusTracker().getJobIdsForGroup(group)
