"""A standalone master with two workers, one of which dies in mid-run."""

import json
import os
import signal
import subprocess
import sys
import urllib.request
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path

from dq_assets_tests.inbox import HOST, free_port
from dq_assets_tests.servers import program, running
from dq_assets_tests.shop import wait_until

BUILDER = """
    import pathlib, time
    from pyspark.sql import functions as F

    def build(inputs, day):
        here = pathlib.Path({root!r})

        @F.udf("long", useArrow=False)
        def slowly(n):
            (here / f"task-{{n}}").touch()
            while not (here / "killed").exists():
                time.sleep(0.1)
            return n

        return inputs["raw.numbers"].repartition(4).select(slowly("n").alias("n"))
"""


def test_a_run_survives_the_death_of_a_worker(shop, tmp_path):
    program("java")
    home, port, web = Path(find_spec("pyspark").origin).parent, free_port(), free_port()
    environment = {
        **os.environ,
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_IP": HOST,
        "SPARK_DAEMON_MEMORY": "256m",
        "PYSPARK_PYTHON": sys.executable,
    }
    master = f"spark://{HOST}:{port}"
    settings = {
        "master": master,
        "driver.host": HOST,
        "executor.memory": "600m",
        "ui.enabled": "false",
        "sql.shuffle.partitions": "4",
    }
    shop.write("dq.yaml", f"spark: {json.dumps(settings)}")
    shop.table("raw.numbers", "", "select range as n from range(8)")
    shop.write("tables/mart/slow.py", BUILDER.format(root=str(shop.root)))
    shop.table(
        "mart.slow", "engine: spark\npython: slow.py:build\ninputs: [raw.numbers]\nchecks: [{type: unique, column: n}]"
    )

    def start(name, *arguments):
        command = [
            home / "bin/spark-class",
            f"org.apache.spark.deploy.{name.lower()}.{name}",
            "--host",
            HOST,
            *arguments,
        ]
        own = {**environment, "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false"}
        process = stack.enter_context(running(command, env=own, start_new_session=True))
        stack.callback(kill, process)
        return process

    def kill(process):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # With its executor.

    def alive():
        with suppress(OSError):
            return json.load(urllib.request.urlopen(f"http://{HOST}:{web}/json/"))["aliveworkers"]

    with ExitStack() as stack:
        start("Master", "--port", port, "--webui-port", web)
        wait_until(lambda: alive() == 0, "the master")
        workers = [
            start(
                "Worker",
                master,
                "--cores",
                1,
                "--memory",
                "1g",
                "--webui-port",
                free_port(),
                "--work-dir",
                tmp_path / name,
            )
            for name in "ab"
        ]
        wait_until(lambda: alive() == 2, "the workers")
        command = [sys.executable, "-m", "dq_assets.cli", "run", "--project", shop.root]
        run = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        stack.callback(run.kill)
        wait_until(lambda: len(list(shop.root.glob("task-*"))) >= 2 or run.poll() is not None, "a task on each worker")
        kill(workers[0])
        shop.write("killed", "")
        output, _ = run.communicate(timeout=240)
        assert (run.returncode, alive()) == (0, 1), output
    assert shop.rows("select n from mart.slow order by n") == [(n,) for n in range(8)]
