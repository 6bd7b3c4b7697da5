"""The engine's front door: train some runs, and see that each ends with a last word."""

import traceback
from collections.abc import Sequence

import numpy as np
import torch

from mlplab.data.dataset import load_dataset
from mlplab.engine.devices import choose_device
from mlplab.engine.judging import describe_data
from mlplab.engine.loop import Loop
from mlplab.engine.member import Member
from mlplab.errors import InputError
from mlplab.runs.events import Ended, Preparing
from mlplab.runs.folder import RunFolder


class _AllStopped(Exception):
    pass


def train(folders: Sequence[RunFolder]) -> None:
    """Train as one stack. The runs may differ only in `stack.MEMBER_KEYS`."""
    members = [Member(folder) for folder in folders]

    def report(event: Preparing) -> None:
        for member in members:
            member.folder.record(event)
            member.obey()
        if not any(member.training for member in members):
            raise _AllStopped

    try:
        shared = members[0].settings
        device = choose_device(shared.train.device)
        report(Preparing(message="Loading the data"))
        dataset = load_dataset(shared.data, report)
        describe_data(dataset, folders)
        # A diverging run overflows, which is a result to report and not a fault.
        with torch.inference_mode(), np.errstate(all="ignore"):
            Loop(members, dataset, device).run()
        return
    except _AllStopped:
        ended = Ended(status="stopped")
    except InputError as error:
        ended = Ended(status="failed", message=str(error), refused=True, key=error.key)
    except Exception as error:
        traceback.print_exc()
        ended = Ended(status="failed", message=_explain(error))
    for member in members:
        if not member.closed and member.folder.path.exists():
            member.end(ended)


def _explain(error: Exception) -> str:
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in str(error):
        return "Ran out of memory. Try a smaller network or batch, or close other programs."
    if isinstance(error, OSError):
        return f"Cannot use {error.filename or 'the disk'}: {error.strerror}."
    return f"A fault in mlplab: {type(error).__name__}: {error}"
