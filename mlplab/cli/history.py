"""`runs`, `sweeps` and `label`.

The lists load neither pydantic nor Rich's tables, which would take longer than all the rest.
"""

import json
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

import click
from rich.cells import cell_len

from mlplab.cli.options import json_option, run_argument
from mlplab.formatting import minute, score
from mlplab.runs.index import Summary, overall_status, summaries
from mlplab.runs.labels import Label, read_label, write_label
from mlplab.storage import home
from mlplab.views.text import STATUS_STYLES, one_line

_RECORD = (
    "id name note created status paused message metric epochs_done best_epoch val_score val_loss"
)


@click.command()
@json_option
def runs(as_json: bool) -> None:
    """List the runs, newest first."""
    listed = summaries()
    if as_json:
        click.echo(json.dumps([_record(summary) for summary in listed]))
    elif listed:
        columns = ("Run", "Started", "Status", "Epochs", "Validation", "Name")
        _print_rows(columns, [_row(summary) for summary in listed])
    else:
        click.echo("No runs yet. `mlplab run xor` makes one.", err=True)


@click.command()
@json_option
def sweeps(as_json: bool) -> None:
    """List the sweeps, newest first."""
    statuses = {one.id: one.status for one in summaries() if not one.damaged}
    records = []
    for path in home().glob("sweeps/s*.json"):
        with suppress(OSError, ValueError, LookupError, TypeError):  # damage hides no other
            file = json.loads(path.read_bytes())
            ids = [id for trial in file["trials"] for id in trial["runs"] if id in statuses]
            record = {
                "id": path.stem,
                "name": str(file["name"]),
                "created": _to_the_second(file["created"]),
                "status": overall_status(statuses[id] for id in ids),
                "over": list(file["trials"][0]["changes"]),
                "size": len(ids),
            }
            records.append((path.stat().st_mtime_ns, record))
    newest_first = [record for _, record in sorted(records, key=lambda pair: -pair[0])]
    if as_json:
        click.echo(json.dumps(newest_first))
    elif newest_first:
        columns = ("Sweep", "Started", "Status", "Runs", "Name")
        _print_rows(columns, [_sweep_row(record) for record in newest_first])
    else:
        click.echo("No sweeps yet. `mlplab sweep luck` makes one.", err=True)


@click.command()
@run_argument
@click.option("--name", help="What to call it; empty for the name that it began with.")
@click.option("--note", help="Anything worth remembering about it.")
def label(reference: str, name: str | None, note: str | None) -> None:
    """Give a run a name or a note."""
    from mlplab.runs.lookup import find_run

    if name is None and note is None:
        raise click.UsageError("Give --name, --note or both.")
    path = find_run(reference).path
    old = read_label(path)
    write_label(path, Label(old.name if name is None else name, old.note if note is None else note))


def _record(summary: Summary) -> dict[str, Any]:
    record = {field: getattr(summary, field) for field in _RECORD.split()}
    return record | {"created": None if summary.damaged else _to_the_second(summary.created)}


def _to_the_second(timestamp: str) -> str:
    return datetime.fromisoformat(timestamp).isoformat(timespec="seconds")


def _row(one: Summary) -> list[str]:
    name = one.message if one.damaged else f"{one.name} ({one.note})" if one.note else one.name
    epochs = "" if one.damaged else str(one.epochs_done)
    return [
        one.id,
        minute(one.created),
        one.state,
        epochs,
        score(one.headline_score, one.metric),
        name,
    ]


def _sweep_row(record: dict[str, Any]) -> list[str]:
    name = f"{record['name']} {' × '.join(record['over'])}"
    return [record["id"], minute(record["created"]), record["status"], str(record["size"]), name]


def _print_rows(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """The third column is a status. In a pipe, each line begins with an id, for `cut -f1`."""
    rows = [[one_line(cell) for cell in row] for row in rows]
    if not sys.stdout.isatty():
        click.echo("".join("\t".join(row) + "\n" for row in rows), nl=False)
        return
    widths = [max(map(cell_len, column)) for column in zip(columns, *rows, strict=True)][:-1]
    lines = [click.style("  ".join(map(str.ljust, columns, [*widths, 0])), bold=True)]
    colours: dict[str, str] = (
        {}
        if os.environ.get("NO_COLOR")
        else {str(status): colour for status, colour in STATUS_STYLES.items()}
    )
    for row in rows:
        cells = list(map(str.ljust, row, [*widths, 0]))
        cells[2] = click.style(cells[2], fg=colours.get(row[2]))
        lines.append("  ".join(cells))
    click.echo("\n".join(lines))
