"""Findings, written out in full."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from rich.text import Text

from mlplab.diagnosis.context import RunContext
from mlplab.diagnosis.findings import Finding, Severity
from mlplab.diagnosis.rules.fit import Overfitting
from mlplab.formatting import counted, listed
from mlplab.runs.run import Run
from mlplab.settings.edit import format_value
from mlplab.views.chart import Mark
from mlplab.views.text import plain

SEVERITY_STYLES: dict[Severity, str] = {"info": "cyan", "warning": "yellow", "error": "red"}
_FEW_ROWS = 100


def findings_text(findings: Sequence[Finding], run: Run) -> Text:
    """Return the findings with their evidence, causes and remedies, or else what was checked."""
    if not findings:
        clear = ("No problems found by the rules. ", "green")
        return Text.assemble(clear, (checks_made(run), "dim"))
    return Text("\n\n").join(_finding_text(finding) for finding in findings)


def checks_made(run: Run) -> str:
    """Return what the rules could check in this run, and what they could not."""
    if not (run.started and run.probes and run.epochs):
        return "Nothing was checked, since no epoch has ended."
    checks = ["a diverging loss", "vanishing or exploding gradients", "dead or saturated units"]
    limits = ["Other settings might still do better."]
    if len(run.epochs) >= Overfitting.LEAST_EPOCHS:
        checks += ["an oscillating loss", "overfitting"]
    else:
        limits.insert(0, "There were too few epochs to judge oscillation or overfitting.")
    if run.baselines and RunContext(run, run.started.data).states()[-1].had_time:
        checks.append("a score behind simple models")
    else:
        limits.insert(0, "It is too early to judge underfitting.")
    if (rows := run.started.data.validation_rows) < _FEW_ROWS:
        limits.insert(0, f"With {counted(rows, 'validation example')}, only large faults show.")
    return f"Checked for {listed(checks)}. {' '.join(limits)}"


def _finding_text(finding: Finding) -> Text:
    style = f"bold {SEVERITY_STYLES[finding.severity]}"
    basis = "tested" if finding.tested else "by rule"
    lines = [
        Text.assemble(
            plain(f"{finding.severity}: {finding.title}", style),
            (f"  [{finding.code}, {basis}, from epoch {finding.epoch}]", "dim"),
        ),
        _labelled("Seen", finding.evidence),
        _labelled("Why", finding.cause),
    ]
    if finding.symptoms:
        lines.append(_labelled("Also explains", "; ".join(s.title for s in finding.symptoms)))
    for remedy in finding.remedies:
        # The options have a line to themselves, to be copied whole.
        lines += [
            _labelled("Try", remedy.title),
            plain(f"     {set_options(remedy.changes)}", "dim"),
        ]
    return Text("\n").join(lines)


def _labelled(label: str, text: str) -> Text:
    return Text.assemble((f"{label}: ", "bold"), plain(text))


def set_options(changes: Mapping[str, Any]) -> str:
    """Return changes as `--set KEY=VALUE` options, quoted for a shell."""
    assignments = (f"{key}={format_value(value)}" for key, value in changes.items())
    return " ".join(f"--set {shlex.quote(assignment)}" for assignment in assignments)


def finding_marks(findings: Sequence[Finding], reached: float) -> list[Mark]:
    """Return a chart mark where each fault began, no later than the epoch `reached`."""
    return [
        Mark(
            min(finding.epoch, reached),
            finding.code.replace("_", " "),
            SEVERITY_STYLES[finding.severity],
        )
        for finding in findings
        if finding.severity != "info"
    ]
