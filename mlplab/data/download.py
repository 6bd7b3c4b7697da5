"""Fetching an image set from torchvision's mirrors, checked against torchvision's checksums."""

import tempfile
import urllib.request
from http.client import HTTPException
from pathlib import Path

from mlplab.data.rows import Report
from mlplab.errors import InputError
from mlplab.runs.events import Preparing

TIMEOUT_SECONDS = 15  # of silence, not for the whole file
_REPORT_BYTES = 256 * 1024


def download(name: str, torchvision_name: str, cache: Path, report: Report) -> None:
    """Fetch a set's files. Each enters `cache` only once it is whole and verified."""
    report(Preparing(message=f"Looking for {name}"))
    from torchvision import datasets  # slow to load, and only a download needs it

    published = getattr(datasets, torchvision_name)
    cache.mkdir(parents=True, exist_ok=True)
    for file, md5 in published.resources:
        if datasets.utils.check_integrity(cache / file, md5):
            continue
        with tempfile.TemporaryDirectory(dir=cache, prefix=".partial-") as scratch:
            partial, problem = Path(scratch, file), ""
            for mirror in published.mirrors:
                try:
                    _fetch(f"{mirror.rstrip('/')}/{file}", partial, report)
                except (OSError, HTTPException) as error:
                    problem = str(getattr(error, "reason", error))
                    continue
                if datasets.utils.check_integrity(partial, md5):
                    break
                problem = "it arrived damaged"
            else:
                raise InputError(_advice(name, file, problem), "data.source")
            partial.replace(cache / file)


def _fetch(url: str, path: Path, report: Report) -> None:
    """torchvision's own download has no timeout, and shows progress only on a terminal."""
    with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response, path.open("wb") as file:
        total = response.length
        while chunk := response.read(_REPORT_BYTES):
            file.write(chunk)
            report(Preparing(message=f"Downloading {path.name}", done=file.tell(), total=total))


def _advice(name: str, file: str, problem: str) -> str:
    debian = " On Debian or Ubuntu, `apt install dataset-fashion-mnist` also provides it."
    return (
        f"There is no copy of {name} on this machine, and downloading {file} failed: {problem}."
        " Connect to the network, or copy its four files here and set data.folder to their folder."
        f"{debian if name == 'fashion-mnist' else ''} The generated sets need no network."
    )
