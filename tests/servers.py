"""Real servers on loopback, and workers that each have a state folder of their own."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2

from tests.programs import CACHE, install_again, program


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not come about"
        time.sleep(0.1)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


class Postgres:
    def __init__(self, folder):
        self._folder, self._port, self._count = f"{folder}/data", free_port(), 0
        self._programs = Path(program("initdb")).parent
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(folder, self._user)
        if self._user and self._programs.is_relative_to(CACHE):  # which only root can enter
            self._programs = install_again("initdb", Path(folder, "programs"))
        self._run("initdb", "--no-sync", "-A", "trust", "-U", "onbelay", "-E", "UTF8")

    def _run(self, name, *arguments):
        command = [self._programs / name, "-D", self._folder, *arguments]
        subprocess.run(command, user=self._user, cwd="/", check=True, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self._port} -h 127.0.0.1 -k ''"
        self._run("pg_ctl", "-o", options, "-l", f"{self._folder}/log", "start")

    def stop(self):
        self._run("pg_ctl", "-m", "immediate", "stop")

    def new_database(self):
        import psycopg

        self._count += 1
        server = f"postgresql://onbelay@127.0.0.1:{self._port}"
        with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE runs{self._count}")
        return f"{server}/runs{self._count}"


class Redis:
    def __init__(self, folder):
        self._folder, self._port = folder, free_port()
        self.url = f"redis://127.0.0.1:{self._port}/0"

    def start(self):
        command = [program("redis-server"), "--port", str(self._port), "--bind", "127.0.0.1"]
        self._process = subprocess.Popen(
            [*command, "--save", ""], cwd=self._folder, stdout=subprocess.PIPE, text=True
        )
        assert any("Ready to accept" in line for line in self._process.stdout)

    def stop(self):
        """Its messages are lost."""
        self._process.kill()
        self._process.communicate()


@contextmanager
def serving(kind):
    with tempfile.TemporaryDirectory() as folder:
        server = kind(folder)
        server.start()
        try:
            yield server
        finally:
            server.stop()


@contextmanager
def _listening(command, port, route, env=None):
    def is_up():
        assert process.poll() is None, f"{command[0]} has ended"
        with suppress(httpx2.TransportError):
            return httpx2.get(url + route, trust_env=False).is_success

    url, quiet = f"http://127.0.0.1:{port}", subprocess.DEVNULL
    with subprocess.Popen(command, env=env, stdout=quiet, stderr=quiet) as process:
        try:
            until(is_up)
            yield url
        finally:
            process.terminate()


def llama_server(gguf, *options):
    port = free_port()
    command = [program("llama-server"), "-m", gguf, "--port", str(port), "-t", "1", *options]
    return _listening(command, port, "/health")


@contextmanager
def ollama(home, modelfiles):
    """Its URL. Its store is in `home`."""
    port = free_port()
    env = os.environ | {"HOME": str(home), "OLLAMA_HOST": f"127.0.0.1:{port}"}
    env |= {"OLLAMA_MODELS": str(home / "models"), "OLLAMA_NO_CLOUD": "1"}
    with _listening([program("ollama"), "serve"], port, "/api/version", env) as url:
        for name, text in modelfiles.items():
            (home / "Modelfile").write_text(text)
            command = [program("ollama"), "create", name]
            subprocess.run(command, cwd=home, env=env, check=True, capture_output=True)
        yield url


class Crew:
    def __init__(self, folder, journal, broker):
        self._folder, self.workers = folder, []
        self.env = os.environ | {"ONBELAY_JOURNAL": journal, "ONBELAY_BROKER": broker}

    def hire(self, *options):
        home = self._folder / f"worker{len(self.workers)}"
        command = [sys.executable, "-m", "onbelay", "worker", *map(str, options)]
        with home.with_suffix(".log").open("w") as log:
            env = self.env | {"ONBELAY_HOME": str(home)}
            self.workers.append(subprocess.Popen(command, env=env, stderr=log, stdout=log))
        return self.workers[-1]

    def log(self, worker):
        return (self._folder / f"worker{self.workers.index(worker)}.log").read_text()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for worker in self.workers:
            worker.kill()
            worker.wait()
            if exception[0]:
                print(self.log(worker)[-3000:])
