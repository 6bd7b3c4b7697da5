"""Fashion-MNIST, MNIST and KMNIST: finding a copy on this machine, and reading it."""

import gzip
import math
import struct
import zlib
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import platformdirs

from mlplab.data.rows import Array, Report, Rows, Source
from mlplab.errors import InputError
from mlplab.storage import home, private_folder, typed_path

FILES = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)
SHAPE = (28, 28)


class ImageSet(NamedTuple):
    """An image set's class in torchvision.datasets, and its labels with commas between."""

    torchvision_name: str
    classes: str


IMAGE_SETS = {
    "fashion-mnist": ImageSet(
        "FashionMNIST", "T-shirt,Trouser,Pullover,Dress,Coat,Sandal,Shirt,Sneaker,Bag,Ankle boot"
    ),
    "mnist": ImageSet("MNIST", "0,1,2,3,4,5,6,7,8,9"),
    "kmnist": ImageSet("KMNIST", "o,ki,su,tsu,na,ha,ma,ya,re,wo"),
}


def load_images(name: str, folder: str, report: Report) -> Source:
    """From `folder` if one is named; otherwise from any local copy, or else downloaded."""
    files = local_copy(name, folder)
    if folder and not files:
        raise InputError(
            f"data.folder: {folder} should hold {', '.join(FILES)}, gzipped or not.", "data.folder"
        )
    if not files:
        from mlplab.data.download import download  # urllib and TLS are slow to load

        private_folder("datasets")
        download(name, IMAGE_SETS[name].torchvision_name, _cache(name), report)
        files = [_cache(name) / f"{file}.gz" for file in FILES]
    classes = tuple(IMAGE_SETS[name].classes.split(","))
    train = _read_rows(files[0], files[1], len(classes), first=0)
    test = _read_rows(files[2], files[3], len(classes), first=len(train))
    return Source(train, classes, test, image_shape=SHAPE)


def local_copy(name: str, folder: str = "") -> list[Path] | None:
    """Return the set's four files, in the order of `FILES`, if this machine has them."""
    if folder:
        root = typed_path(folder)
        places = [root, root / name, root / IMAGE_SETS[name].torchvision_name / "raw"]
    else:
        system = platformdirs.site_data_dir(multipath=True).split(":")
        places = [*(Path(shared, "datasets", name) for shared in system), _cache(name)]
    for place in places:
        # Gzipped first: its checksum shows damage, and torchvision may have half unpacked it.
        for suffix in (".gz", ""):
            files = [place / f"{file}{suffix}" for file in FILES]
            if all(file.is_file() for file in files):
                return files
    return None


def _cache(name: str) -> Path:
    return home() / "datasets" / name


def _read_rows(images_file: Path, labels_file: Path, classes: int, first: int) -> Rows:
    images = _read_idx(images_file, images_file.stat().st_mtime_ns)
    labels = _read_idx(labels_file, labels_file.stat().st_mtime_ns)
    if labels.ndim != 1 or images.shape != (len(labels), *SHAPE) or labels.max() >= classes:
        raise InputError(
            f"{images_file} and {labels_file.name} are not 28×28 images with one label each"
            f" from 0 to {classes - 1}."
        )
    return Rows.numbered(images.reshape(len(labels), -1), labels.astype(np.int64), first)


@lru_cache(maxsize=len(FILES))
def _read_idx(path: Path, version: int) -> Array:
    """The bytes 0, 0, 8 and a count of axes; each axis's length, big-endian; then the values.

    Read here because importing torchvision takes longer than a small run.
    """
    try:
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        magic, axes = struct.unpack_from(">3sB", content)
        shape = struct.unpack_from(f">{axes}I", content, 4)
        if magic != b"\0\0\x08" or not math.prod(shape):
            raise ValueError("not an IDX file of bytes")
        return np.frombuffer(content, np.uint8, offset=4 + 4 * axes).reshape(shape)
    except PermissionError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (OSError, EOFError, ValueError, struct.error, zlib.error):
        raise InputError(f"{path} is damaged or cut short. Replace it, or delete it.") from None
