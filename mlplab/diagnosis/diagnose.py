"""Applying the rules to a run."""

from mlplab.diagnosis.findings import Finding
from mlplab.runs.run import Run


def diagnose(run: Run) -> list[Finding]:
    """The findings that stand now, root cause first."""
    if run.blowup is None:
        return []
    losses = ", ".join(f"{loss:.3g}" for loss in run.blowup.losses)
    return [
        Finding(
            code="non_finite",
            severity="error",
            epoch=run.blowup.epoch,
            title="The loss is no longer a number",
            evidence=f"The last batch losses, up to step {run.blowup.step}, were {losses}.",
            cause="Each step overshot further than the last, until the numbers overflowed.",
        )
    ]
