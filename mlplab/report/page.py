"""What a report says. The layout is in page.html.jinja."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from mlplab.diagnosis.tested import current_findings
from mlplab.pictures.protocol import Fit
from mlplab.report import figures
from mlplab.report.repeat import repeat_command
from mlplab.runs.events import Confusion, Residuals
from mlplab.runs.run import Run
from mlplab.settings.schema import TRAITS, Settings
from mlplab.views import comparison
from mlplab.views.findings import checks_made
from mlplab.views.metrics import metrics_line
from mlplab.views.mistakes import errors_line, recalls
from mlplab.views.summary import effort, pause_notice, scores
from mlplab.views.text import printable

_MOST_CLASSES = 20
_FIT_CAPTIONS = {
    "boundary": "Decision boundary. Paler is less sure; validation points have black rims.",
    "surface": "The fitted surface, under the actual values; validation points have black rims.",
    "curve": "The fitted curve, over the data.",
}


def page(runs: Sequence[Run], fits: Mapping[str, Fit | str]) -> str:
    """Return the HTML. `fits` has, by id, the pictures, or why one could not be drawn."""
    environment = Environment(
        loader=PackageLoader("mlplab.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: printable(value) if isinstance(value, str) else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["thousands"] = "{:,}".format
    return environment.get_template("page.html.jinja").render(
        title=runs[0].name if len(runs) == 1 else f"{len(runs)} runs compared",
        version=version("mlplab"),
        compared=_compared(runs) if len(runs) > 1 else None,
        sections=[_section(run, fits.get(run.id)) for run in runs],
    )


def _compared(runs: Sequence[Run]) -> dict[str, Any]:
    differing = comparison.differing(runs)
    return {
        "image": figures.overlay(runs),
        "settings": {key: map(comparison.setting, values) for key, values in differing.items()},
        "results": comparison.results(runs),
        "caveat": comparison.caveat(runs),
        "colours": figures.COLOURS,
    }


def _section(run: Run, fit: Fit | str | None) -> dict[str, Any]:
    images, lines = [], scores(run)
    if run.metrics and run.started:
        lines.append(metrics_line("Validation", run.metrics, run.started.data))
    if isinstance(fit, Fit):
        images.append((figures.fit(fit), _FIT_CAPTIONS[fit.shape]))
    if isinstance(run.errors, Residuals):
        images.append((figures.residuals(run.errors), errors_line(run.errors).plain))
    return {
        "run": run,
        "paused": pause_notice(run),
        "effort": effort(run),
        "scores": [line.plain for line in lines],
        "curves": figures.curves(run) if run.epochs else None,
        "images": images,
        "undrawn": fit if isinstance(fit, str) else "",
        "confusion": _confusion(run),
        "findings": current_findings(run),
        "checks": checks_made(run),
        "settings": _settings(run.settings),
        "command": repeat_command(run),
    }


def _confusion(run: Run) -> dict[str, Any] | None:
    """Of very many classes, only the hardest."""
    if not (isinstance(run.errors, Confusion) and run.started):
        return None
    names, recall = run.started.data.classes, recalls(run.errors)
    hardest = sorted(range(len(names)), key=lambda number: recall.get(number, 2))
    return {
        "names": names,
        "shown": sorted(hardest[:_MOST_CLASSES]),
        "counts": {(actual, guess): count for actual, guess, count in run.errors.counts},
        "largest": max(count for _, _, count in run.errors.counts),
        "recall": recall,
    }


def _settings(settings: Settings) -> dict[str, list[tuple[str, str, bool]]]:
    """By section: each name, its value, and whether that differs from the default."""
    sections: dict[str, list[tuple[str, str, bool]]] = {}
    values, defaults = settings.flat(), Settings().flat()
    for key, value in values.items():
        section, name = key.split(".")
        if TRAITS[key].applies(values):
            row = (name, comparison.setting(value), value != defaults[key])
            sections.setdefault(section, []).append(row)
    return sections
