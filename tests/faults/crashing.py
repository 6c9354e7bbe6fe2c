"""Runs a `vicino` command that gets `kill -9` just before its n-th change to the file system."""

import multiprocessing
import os
import signal
import sys
from itertools import count

from vicino.cli.main import main

_CHANGES = {"os.mkdir", "os.rename", "os.remove", "os.rmdir"}

# Each command is forked from one process that has the imports behind it, which saves seconds each time.
_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["vicino.cli.commands.up", "vicino_batch.tidy", "vicino_streaming.worker"])


def start_command(arguments, output, dies_at=None):
    process = _CONTEXT.Process(target=_run, args=([*map(str, arguments)], output, dies_at), daemon=True)
    process.start()
    return process


def _run(arguments, output, dies_at):
    descriptor = os.open(output, os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    sys.argv, changes = ["vicino", *arguments], count(1)
    for name in [name for name in os.environ if name.startswith("VICINO_")]:
        del os.environ[name]

    def watch(event, details):
        is_change = event in _CHANGES and not (event == "os.mkdir" and os.path.exists(details[0]))
        if is_change and next(changes) == dies_at:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(watch)
    main()
