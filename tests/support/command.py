"""The real `duckshare` command, run as a user runs it."""

import os
import pty
import select
import signal
import subprocess
import sys

from tests.support.harness import DUCKSHARE


def environment(**variables):
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PG", "DUCKSHARE_"))}
    return inherited | {name: str(value) for name, value in variables.items()}


def start(*arguments, cwd=None, **variables):
    """Starts it in a session of its own, so it has no terminal to ask on and its process group can be signaled."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [DUCKSHARE, *map(str, arguments)]
    return subprocess.Popen(command, env=environment(**variables), cwd=cwd, text=True, start_new_session=True, **pipes)


def finish(process, stdin=""):
    stdout, stderr = process.communicate(stdin, timeout=100)
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def duckshare(*arguments, stdin="", **variables):
    return finish(start(*arguments, **variables), stdin)


def succeed(*arguments, **options):
    done = duckshare(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def refusal(*arguments, **options):
    """Returns the one line with which the command fails."""
    done = duckshare(*arguments, **options)
    [line] = done.stderr.splitlines()
    assert done.returncode == 1
    assert line.startswith("duckshare: ")
    return line


def read_until_listening(process):
    said = ""
    for line in process.stdout:
        said += line
        if "listening on" in line:
            return said
    raise AssertionError(f"it did not start:\n{process.stderr.read()}")


def signal_group(process, number=signal.SIGINT):
    """Signals the whole process group, as a terminal does on Ctrl-C."""
    os.killpg(process.pid, number)
    return finish(process)


class Terminal:
    """Runs the command on a terminal of its own."""

    def __init__(self, *arguments):
        self._master, slave = pty.openpty()
        log_in = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
        command = [sys.executable, "-c", log_in, DUCKSHARE, *map(str, arguments)]
        self.process = subprocess.Popen(command, stdin=slave, env=environment(TERM="xterm"))
        os.close(slave)
        self._unread = b""

    def type(self, keys):
        os.write(self._master, keys.encode())

    def expect(self, text):
        """Waits for the text, and returns what came before it."""
        while text.encode() not in self._unread:
            assert select.select([self._master], [], [], 60)[0], self._unread
            self._unread += os.read(self._master, 65536)
        before, _, self._unread = self._unread.partition(text.encode())
        return before.decode()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        os.close(self._master)
