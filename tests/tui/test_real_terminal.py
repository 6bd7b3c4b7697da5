"""The real program in a pseudo-terminal."""

import signal

import psutil
import pytest

from mlplab.runs.folder import find_run
from mlplab.runs.run import Run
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
            terminal.press("f5")
            terminal.wait_for("○ validation  epoch")  # over the decision boundary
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
                second.wait_for("let it carry on")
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


@pytest.mark.parametrize("stop", [signal.SIGSTOP, signal.SIGTSTP])
def test_it_still_quits_after_being_stopped_and_continued(stop):
    with Terminal() as terminal:
        terminal.wait_for("F5 Train")
        terminal.process.send_signal(stop)
        terminal.wait_until(lambda: terminal.process.status() == psutil.STATUS_STOPPED)
        terminal.process.resume()
        terminal.wait_until(lambda: not terminal.child.getecho())
        terminal.press("f12")
        terminal.wait_for("No runs yet")
        assert terminal.output.count(TAKE_THE_SCREEN) == terminal.output.count(LEAVE_THE_SCREEN) + 1
        terminal.press("ctrl+q")
        assert terminal.wait_for_exit() == 0
