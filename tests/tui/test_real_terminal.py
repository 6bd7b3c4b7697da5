"""The real program in a pseudo-terminal."""

import re
import shlex
import signal

import psutil
import pytest

from mlplab.runs.lookup import find_run
from mlplab.runs.run import Run
from tests.support.commands import MLPLAB
from tests.support.runs import wait_for, wait_until
from tests.support.terminal import Terminal, is_gone

TAKE_THE_SCREEN, LEAVE_THE_SCREEN = b"\x1b[?1049h", b"\x1b[?1049l"


def worker_of(terminal):
    terminal.wait_until(terminal.process.children)
    return terminal.process.children()[0]


def test_a_run_outlives_a_hang_up_and_is_picked_up_again():
    with Terminal("xor", "--set", "train.epochs=100000") as terminal:
        terminal.wait_for("F5 Train")
        worker = worker_of(terminal)
        try:
            terminal.press("f5", "v")
            # This is over the decision boundary, once the run has drawn it.
            terminal.wait_until(lambda: re.search("■ B.* epoch [0-9]", terminal.text))
            if psutil.LINUX:
                libraries = " ".join(part.path for part in terminal.process.memory_maps())
                assert "pydantic" in libraries
                assert "libtorch" not in libraries

            terminal.hang_up()
            wait_until(lambda: is_gone(terminal.process))
            run = Run(find_run("last"))
            so_far = len(run.epochs)
            wait_for(run, lambda run: len(run.epochs) > so_far)

            with Terminal() as second:
                second.wait_for("Pick it up")
                idle = worker_of(second)
                second.press("enter")
                second.wait_for("/100000")
                second.press("f3")
                second.wait_until(second.has_curve)
                second.press("ctrl+q")
                second.wait_for("let it continue")
                second.press("enter")
                assert second.wait_for_exit() == 0
                assert f"mlplab stop {run.id}".encode() in second.output
            wait_until(lambda: is_gone(idle))

            run.refresh()
            assert run.status == "running"
            run.stop()
            wait_until(lambda: is_gone(worker))
        finally:
            if not is_gone(worker):
                worker.kill()


def test_sigterm_restores_the_screen_and_no_color_is_obeyed():
    with Terminal(NO_COLOR="1") as terminal:
        terminal.wait_for("F5 Train")
        worker = worker_of(terminal)
        cells = [cell for line in terminal.screen.buffer.values() for cell in line.values()]
        assert {(cell.fg, cell.bg) for cell in cells} == {("default", "default")}
        terminal.process.terminate()
        assert terminal.wait_for_exit() == 128 + signal.SIGTERM
        assert LEAVE_THE_SCREEN in terminal.output
        wait_until(lambda: is_gone(worker))


@pytest.mark.parametrize(
    ("stop", "typed"), [(signal.SIGSTOP, "fg"), (signal.SIGTSTP, "bg; wait; fg")], ids=["fg", "bg"]
)
def test_it_is_drawn_again_and_still_quits_after_a_shell_has_stopped_it(stop, typed):
    with Terminal(program=["bash", "--norc", "-i"], HISTFILE="") as shell:
        shell.press(shlex.join(MLPLAB), "enter")
        shell.wait_for("F5 Train")
        [playground] = shell.process.children()
        playground.send_signal(stop)
        shell.wait_until(lambda: b"Stopped" in shell.output)
        shell.screen.reset()
        shell.press(f"{typed}; echo exit code $?", "enter")
        shell.wait_for("F5 Train")
        # Pressed until it is heard, because Textual drops the keys that come as it starts anew.
        shell.wait_until(lambda: shell.press("ctrl+q") or b"exit code 0" in shell.output)
        assert shell.output.count(TAKE_THE_SCREEN) == shell.output.count(LEAVE_THE_SCREEN)


def test_a_letter_that_arrives_with_the_steering_key_goes_to_its_panel():
    with Terminal("xor") as terminal:
        terminal.wait_for("F5 Train")
        worker = worker_of(terminal)
        try:
            terminal.press("f9", "b")
            terminal.wait_for("Paused before the first batch")
        finally:
            worker.kill()
