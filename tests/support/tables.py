"""A small made-up table, and training on files."""

import io

import numpy as np
import pandas as pd

from mlplab.data.dataset import load_dataset
from mlplab.settings.edit import change
from mlplab.settings.schema import Settings
from tests.support.commands import mlplab
from tests.support.runs import configured, train_stack


def houses(rows=200):
    random = np.random.default_rng(0)
    area = random.uniform(20, 200, rows).round(1)
    town = random.choice(["Northam", "Sud, Ville", "Eastby"], rows)
    price = (3000 * area + 90_000 * (town == "Eastby") + random.normal(0, 9000, rows)).round(2)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(0, 300, rows), "D")
    return pd.DataFrame(
        {
            "town": town,
            "area": area,
            "tax": random.integers(300, 90_000, rows),
            "slope": np.where(
                np.arange(rows) % 17 == 5, np.nan, random.normal(0, 5, rows).round(2)
            ),
            "sold": days,
            "kind": np.where(area + random.normal(0, 12, rows) > 110, "house", "flat"),
            "price": price,
        }
    )


def normal(rows, columns, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, columns))).add_prefix("x")


def hidden_product(path):
    """Settings whose dropout hides a product of three inputs, which no baseline finds either."""
    table = normal(4000, 8).assign(y=lambda t: 2 * t.x0 + t.x1 * t.x2 * t.x3)
    line = "data.target=y model.hidden=64 model.dropout=0.4 optimizer.lr=0.003"
    return f"data.source={saved(table, path)} {line}"


def saved(table, path, **options):
    table.to_csv(path, index=False, **options)
    return path


def settings_for(path, target, assignments=""):
    """One plain network, with none of the recipe's preprocessing."""
    table = {"data.source": str(path), "data.target": target}
    plain = "model.hidden=128,128 model.dropout=0.1 model.init=torch optimizer.lr=0.01"
    return configured(f"{plain} optimizer.schedule=cosine {assignments}", change(Settings(), table))


def loaded(path, target="price", assignments=""):
    return load_dataset(settings_for(path, target, assignments).data)


def trained_on(path, target="price", assignments=""):
    return train_stack([settings_for(path, target, f"train.epochs=20 {assignments}")])[0]


def predictions(run_id, path, *options):
    """What `predict` writes, as a table, and what it says on standard error."""
    result = mlplab("predict", run_id, path, *options)
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout), keep_default_na=False), result.stderr
