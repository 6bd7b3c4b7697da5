"""Finding the run that a user names: by its id, the start of its id, `last`, or its label."""

import re

from mlplab.errors import InputError
from mlplab.runs import index
from mlplab.runs.folder import RunFolder
from mlplab.runs.labels import read_label
from mlplab.runs.staging import recover
from mlplab.storage import home


def find_run(reference: str) -> RunFolder:
    """Return the folder of the run that a reference names. Ids win over names."""
    if names_a_sweep(reference):
        raise InputError("This takes one run, not a sweep. `mlplab show SWEEP` names its best run.")
    recover()
    if reference == "last":
        matches = [RunFolder.of(id) for id in _newest_first()[:1]]
    else:
        folders = (RunFolder.of(id) for id in index.run_ids() if id.startswith(reference))
        matches = [folder for folder in folders if folder.header_file.exists()]
        matches = matches or _labelled(reference)
    if not matches or not reference:
        missing = "There are no runs yet." if reference == "last" else f"No run is '{reference}'."
        raise InputError(f"{missing} `mlplab runs` lists the runs.")
    if len(matches) > 1:
        some = ", ".join(sorted(folder.id for folder in matches)[:5])
        if not matches[0].id.startswith(reference):
            raise InputError(f"{len(matches)} runs are named '{reference}' ({some}). Give an id.")
        raise InputError(f"{reference} begins {len(matches)} runs ({some}). Type more of the id.")
    return matches[0]


def names_a_sweep(reference: str) -> bool:
    """Return whether a reference means a sweep. Only a sweep's id begins with s, but a name may."""
    if reference == "sweep":
        return True
    if not re.fullmatch("s[0-9a-f]*", reference):
        return False
    return any(home().glob(f"sweeps/{reference}*.json")) or not _labelled(reference)


def _labelled(name: str) -> list[RunFolder]:
    folders = map(RunFolder.of, index.run_ids())
    return [folder for folder in folders if read_label(folder.path).name == name]


def _newest_first() -> list[str]:
    created = index.creation_times()
    for folder in map(RunFolder.of, set(index.run_ids()) - created.keys()):
        try:
            created[folder.id] = folder.header().created.timestamp()
        except InputError:
            if folder.header_file.exists():
                created[folder.id] = 0
    return sorted(created, key=created.__getitem__, reverse=True)
