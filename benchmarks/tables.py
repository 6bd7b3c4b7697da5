"""Time and memory for a large table, at two sizes: python -m benchmarks.tables"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.commands import mlplab, scratch_home, verdict

ROWS = 1_000_000


def write_table(path: Path, rows: int) -> None:
    """Twenty columns: numbers, some with gaps, three of categories, a date and the target."""
    random = np.random.default_rng(0)
    x = random.normal(size=(15, rows)).round(4)
    columns = {
        f"x{n}": pa.array(x[n], mask=random.random(rows) < 0.01 * (n < 3)) for n in range(15)
    }
    for n in range(3):
        columns[f"kind{n}"] = pa.array(random.choice(["red", "green", "blue", "light grey"], rows))
    columns["day"] = pa.array(np.datetime64("2020-01-01") + random.integers(0, 1500, rows))
    columns["label"] = pa.array(np.where(x[0] * x[1] > x[2], "yes", "no"))
    pyarrow.csv.write_csv(pa.table(columns), path)


def measure(home: Path, rows: int) -> tuple[float, float, float]:
    """Seconds until training starts, the peak in GB, and seconds to predict."""
    path = home / f"{rows}.csv"
    write_table(path, rows)
    train = ("run", str(path), "--target", "label", "--set", "train.epochs=1")
    detached = mlplab(*train, "--detach")
    mlplab("attach", detached.output.strip())
    peak = mlplab(*train, memory=True).peak_bytes / 1e9
    predicted = mlplab("predict", "last", str(path))
    assert predicted.output.count("\n") == rows + 1
    return detached.seconds, peak, predicted.seconds


def main() -> int:
    with scratch_home() as home:
        small, (start, peak, predict) = measure(home, ROWS // 10), measure(home, ROWS)
    growth = max(start / small[0], peak / small[1], predict / small[2])
    met = [
        verdict(f"{ROWS:,} rows, training after", f"{start:.1f} s", "8 s", start <= 8),
        verdict("peak memory", f"{peak:.2f} GB", "3 GB", peak <= 3),
        verdict("predict", f"{predict:.1f} s", "8 s", predict <= 8),
        verdict("ten times the rows costs", f"{growth:.1f}× at most", "about 10×", growth <= 12),
    ]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
