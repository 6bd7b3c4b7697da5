"""Writing runs up as an HTML page."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from mlplab.formatting import counted
from mlplab.runs.folder import RunFolder
from mlplab.runs.run import Run
from mlplab.tui.history.write_file import WriteFile


class WriteReport(WriteFile):
    """A dialog that asks for a file name, and writes the report on some runs there."""

    HELP = "One HTML page with the settings, curves and findings, and the command that repeats it."

    def __init__(self, ids: Sequence[str]) -> None:
        heading = f"Report on {counted(len(ids), 'run')}"
        super().__init__(heading, f"report-{ids[0]}.html", partial(_write, ids))


def _write(ids: Sequence[str], path: Path) -> list[str]:
    from mlplab.report.writing import write_report

    return [f"Wrote {path}.", *write_report([Run(RunFolder.of(id)) for id in ids], path)]
