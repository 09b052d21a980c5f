"""Each way of installing gives a server that needs nothing of the checkout."""

import re
import subprocess
import sys
from pathlib import Path

import httpx
import psycopg
import pytest

from tests.support.command import environment, read_until_listening

pytestmark = [pytest.mark.install, pytest.mark.timeout(900)]

ROOT = Path(__file__).parents[2]
STATIC = ROOT / "server" / "http" / "static"


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_demo_serves_the_wire_and_the_console(tmp_path, source):
    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
        [requirement] = tmp_path.glob("*.whl")
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    run(tmp_path / "venv" / "bin" / "pip", "install", "--no-compile", requirement)
    command = [tmp_path / "venv" / "bin" / "duckshare", "demo", "--port", "0", "--http-port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, env=environment(PYTHONPATH=""), **pipes) as demo:
        try:
            said = read_until_listening(demo)
            with psycopg.connect(re.search(r"postgresql://maria\S+", said)[0]) as maria:
                assert maria.execute("SELECT DISTINCT region FROM customers").fetchall() == [("EU",)]
                assert ("orders",) in maria.execute("SELECT relname FROM pg_class").fetchall()
            assets = [f"static/{file.relative_to(STATIC)}" for file in STATIC.rglob("*") if file.is_file()]
            with httpx.Client(base_url=re.search(r"console is at (\S+)", said)[1]) as client:
                assert [path for path in ("", "api/v1/docs", *assets) if client.get(path).status_code != 200] == []
        finally:
            demo.terminate()
    assert demo.returncode == 0
