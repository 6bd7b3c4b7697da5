"""Slow work in a process of its own, so that the playground stays responsive and small."""

import asyncio
import sys
from contextlib import suppress
from subprocess import PIPE, CompletedProcess


async def run_module(*arguments: str, stdin: str = "") -> CompletedProcess[bytes]:
    """Run `python -m` with these arguments and capture its output. Cancelling kills it."""
    command = (sys.executable, "-P", "-m", *arguments)
    process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=PIPE)
    try:
        output, errors = await process.communicate(stdin.encode())
    except asyncio.CancelledError:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
        raise
    return CompletedProcess(command, await process.wait(), output, errors)
