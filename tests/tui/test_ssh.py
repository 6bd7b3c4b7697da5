"""The playground through a real sshd on 127.0.0.1, with keys that last for one test."""

import getpass
import os
import re
import shlex
import shutil
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from mlplab.formatting import number
from mlplab.runs.lookup import find_run
from mlplab.runs.run import Run
from tests.support.commands import MLPLAB
from tests.support.runs import wait_for, wait_until
from tests.support.terminal import Terminal, is_gone

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
pytestmark = pytest.mark.skipif(not (SSHD and shutil.which("ssh")), reason="needs OpenSSH")


@pytest.fixture
def server(tmp_path):
    """Gives sshd's process, and the command that runs mlplab through it."""
    for name in ("host", "user"):
        subprocess.run(
            ["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", tmp_path / name], check=True
        )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (tmp_path / "known").write_text(f"[127.0.0.1]:{port} {(tmp_path / 'host.pub').read_text()}")
    (tmp_path / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {tmp_path}/host\nPidFile none\nUsePAM no\n"
        f"AuthorizedKeysFile {tmp_path}/user.pub\nAuthenticationMethods publickey\n"
        "StrictModes no\nDisableForwarding yes\n"
    )
    log = tmp_path / "sshd.log"
    log.touch()
    if os.geteuid() == 0:  # the empty folder that its service would make, to drop privileges in
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
    sshd = subprocess.Popen([SSHD, "-D", "-f", tmp_path / "sshd_config", "-E", log])
    client = (
        f"ssh -tt -F none -p {port} -i {tmp_path}/user -o IdentitiesOnly=yes -o IdentityAgent=none"
        f" -o BatchMode=yes -o UserKnownHostsFile={tmp_path}/known {getpass.getuser()}@127.0.0.1"
    )
    passed_on = ("MLPLAB_HOME", "PYTHONPATH", "OMP_NUM_THREADS")
    environment = [f"{name}={os.environ.get(name, '')}" for name in passed_on]
    try:
        wait_until(lambda: "listening" in log.read_text() or sshd.poll() is not None)
        assert sshd.poll() is None, log.read_text()
        yield (
            psutil.Process(sshd.pid),
            [*client.split(), shlex.join(["exec", "env", *environment, *MLPLAB])],
        )
    finally:
        sshd.kill()
        sshd.wait()


def test_a_run_is_found_live_and_whole_after_the_client_is_killed(server):
    sshd, ssh = server
    started = []
    try:
        with Terminal("xor", "--set", "train.epochs=100000", program=ssh, size=(120, 36)) as first:
            first.wait_for("F5 Train")
            first.press("f5")
            first.wait_for("/100000")
            first.wait_until(first.has_curve)
            started = sshd.children(recursive=True)
            [playground] = (process for process in started if "xor" in process.cmdline())
            first.process.kill()
        wait_until(lambda: is_gone(playground))
        run = Run(find_run("last"))
        so_far = len(run.epochs)
        wait_for(run, lambda run: len(run.epochs) > so_far + 1)

        with Terminal(program=ssh, size=(120, 36)) as second:
            second.wait_for("Pick it up")
            second.press("enter")
            second.wait_for("F5 Pause")
            second.press("f5", "C")  # the Curves tab has room for the values
            second.wait_for("Paused")
            wait_for(run, lambda run: run.paused_at)
            assert [epoch.epoch for epoch in run.epochs] == [*range(1, len(run.epochs) + 1)]
            second.wait_for(f"train {number(run.epochs[-1].train_loss)}")
            # A curve touches the vertical axis: it has its beginning, from before the break.
            assert re.search("[┤│][\u2801-\u28ff]", second.text)
            second.press("f6")
            second.wait_for("Stopped")
            second.press("ctrl+q")
            assert second.wait_for_exit() == 0
    finally:
        for process in (*started, *sshd.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                process.kill()
