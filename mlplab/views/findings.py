"""Findings, written out in full."""

import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from rich.text import Text

from mlplab.diagnosis.findings import Finding, Severity
from mlplab.settings.edit import format_value
from mlplab.views.chart import Mark
from mlplab.views.text import plain

SEVERITY_STYLES: dict[Severity, str] = {"info": "cyan", "warning": "yellow", "error": "red"}


def findings_text(findings: Sequence[Finding]) -> Text:
    """Return the findings with their evidence, causes and remedies."""
    if not findings:
        return Text("No problems found.", "green")
    return Text("\n\n").join(_finding_text(finding) for finding in findings)


def _finding_text(finding: Finding) -> Text:
    style = f"bold {SEVERITY_STYLES[finding.severity]}"
    lines = [
        Text.assemble(
            plain(f"{finding.severity}: {finding.title}", style),
            (f"  [{finding.code}, from epoch {finding.epoch}]", "dim"),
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
