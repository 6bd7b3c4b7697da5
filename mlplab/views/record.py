"""Runs, sweeps and searches as the plain values that `--json` prints."""

from typing import TYPE_CHECKING, Any

from mlplab.diagnosis.findings import Finding
from mlplab.diagnosis.tested import current_findings
from mlplab.lessons.record import lesson_fields
from mlplab.runs.events import FinalScore, Metrics, Record, threshold_of
from mlplab.runs.run import Run
from mlplab.runs.searches import Search
from mlplab.sweeps.ranking import standings
from mlplab.sweeps.store import Sweep
from mlplab.views.leaderboard import verdict

if TYPE_CHECKING:
    from mlplab.export.evaluation import Evaluation
    from mlplab.export.importance import Importance


def run_record(run: Run) -> dict[str, Any]:
    """Return all that is known of a run, with its epochs and findings."""
    best = run.best
    return {
        "id": run.id,
        "name": run.name,
        "note": run.note,
        "created": run.created.isoformat(timespec="seconds"),
        "status": run.status,
        "paused": run.paused_at is not None,
        "message": run.ended.message if run.ended else "",
        "metric": run.metric,
        "epochs_done": len(run.epochs),
        "best_epoch": best.epoch if best else None,
        "val_score": best.val_score if best else None,
        "val_loss": best.val_loss if best else None,
        "device": run.started.device if run.started else None,
        "parameters": run.started.parameters if run.started else None,
        "versions": run.started.versions if run.started else None,
        "notices": run.notices,
        "settings": run.settings.model_dump(mode="json"),
        "data": _fields(run.started.data if run.started else None),
        "epochs": [_fields(epoch) for epoch in run.epochs],
        "baselines": _fields(run.baselines),
        "table": _fields(run.table),
        "errors": _fields(run.errors),
        "metrics": metrics_record(run.metrics),
        "threshold": threshold_of(run.metrics),
        "test": _test(run.ended.test) if run.ended and run.ended.test else None,
        "lesson": lesson_fields(run),
        "findings": [_finding(finding) for finding in current_findings(run)],
    }


def metrics_record(metrics: Metrics | None) -> dict[str, Any] | None:
    """Return the metrics alone, without what they were measured on."""
    left_out = {"kind", "threshold", "groups", "class_groups"}
    return metrics.model_dump(exclude=left_out) if metrics else None


def evaluation_record(run: Run, evaluation: "Evaluation") -> dict[str, Any]:
    """Return a model's score, metrics and errors on a file."""
    return {
        "id": run.id,
        "rows": evaluation.rows,
        "metric": run.metric,
        "score": getattr(evaluation.metrics, run.metric),
        "metrics": metrics_record(evaluation.metrics),
        "threshold": threshold_of(evaluation.metrics),
        "errors": _fields(evaluation.errors),
        "notes": evaluation.notes,
    }


def importance_record(run: Run, importance: "Importance") -> dict[str, Any]:
    """Return the importance of each column, with what it was measured on."""
    columns = [column._asdict() for column in importance.columns]
    return {"id": run.id} | importance._asdict() | {"columns": columns}


def brief_sweep_record(sweep: Sweep) -> dict[str, Any]:
    """Return a sweep's id, status and size, without its runs."""
    return {
        "id": sweep.id,
        "name": sweep.name,
        "created": sweep.created.isoformat(timespec="seconds"),
        "status": sweep.status,
        "over": sweep.varied,
        "size": len(sweep.runs),
    }


def sweep_record(sweep: Sweep) -> dict[str, Any]:
    """Return a sweep with its verdict, leaderboard and runs."""
    ranked = standings(sweep.entries)
    leaderboard = [
        {
            "set": standing.changes,
            "ranked_by": standing.ranked_by._asdict(),
            "val_score": standing.score._asdict(),
            "val_loss": standing.loss._asdict(),
            "train_loss": standing.train_loss._asdict(),
            "broken": standing.broken,
            "runs": [run.id for run in standing.runs],
        }
        for standing in ranked
    ]
    return brief_sweep_record(sweep) | {
        "rank_by": ranked[0].metric if ranked else None,
        "verdict": verdict(ranked),
        "leaderboard": leaderboard,
        "runs": [run_record(run) for run in sweep.runs],
    }


def search_record(search: Search[Any]) -> dict[str, Any]:
    """Return the status and trials of any search."""
    record = search.record
    trials = [
        trial.model_dump(exclude={"changes", "training"})
        | {"set": trial.changes, "chosen": trial.id == record.chosen}
        for trial in record.trials
    ]
    return {
        "status": search.status,
        "message": record.ended.message if record.ended else "",
        "held_out": record.held_out,
        "cost": record.cost,
        "trials": trials,
    }


def _fields(record: Record | None) -> dict[str, Any] | None:
    return record.model_dump(exclude={"kind"}) if record else None


def _test(test: FinalScore) -> dict[str, Any]:
    return test.model_dump() | {"metrics": metrics_record(test.metrics)}


def _finding(finding: Finding) -> dict[str, Any]:
    return vars(finding) | {
        "remedies": [{"title": r.title, "set": r.changes} for r in finding.remedies],
        "symptoms": [_finding(symptom) for symptom in finding.symptoms],
    }
