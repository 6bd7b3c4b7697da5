"""A sweep's plan: which settings to vary and how, and the runs that this comes to."""

import math
import random
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, NamedTuple

from mlplab.errors import InputError, did_you_mean
from mlplab.settings.edit import change, format_value, parse_value, require_key
from mlplab.settings.keys import keys
from mlplab.settings.schema import Settings

MAX_RUNS = 10_000
SPLIT_SEED = "data.seed"  # its values are repeats of each choice, and no choice themselves
_QUICK_CHOICES = 60  # as many as can be checked between two keys

_ITEM = re.compile(r"""(?:"[^"]*"|'[^']*'|\[[^\][]*\]|[^,])+""")  # commas split, unless enclosed
_NUMBER = r"\s*([-+]?(?:\d*\.)?\d+(?:[eE][-+]?\d+)?)\s*"
_RANGE = re.compile(rf"{_NUMBER}\.\.{_NUMBER}")


class Range(NamedTuple):
    """The bounds between which a setting is drawn at random."""

    low: float
    high: float


SweepAxis = list[Any] | Range


@dataclass(frozen=True)
class Plan:
    """What a sweep varies: the values for each setting, and the number of seeds and of draws."""

    over: dict[str, SweepAxis] = field(default_factory=dict)
    seeds: int = 1
    draws: int = 0  # random picks from the axes; 0 for the whole grid


class SweepPoint(NamedTuple):
    """One choice of values, and a run of it for each seed."""

    changes: dict[str, Any]
    runs: list[Settings]


def parse_axes(arguments: Iterable[str]) -> dict[str, SweepAxis]:
    """Parse arguments of the form `KEY=A,B,C` or `KEY=LOW..HIGH`."""
    axes = {}
    for argument in arguments:
        key, equals, text = (part.strip() for part in argument.partition("="))
        if not equals:
            raise InputError(f"{argument} should be KEY=A,B,… as in optimizer.lr=0.01,0.1.")
        if key in axes:
            raise InputError(f"{key} is swept twice. List all its values in one place.", key)
        axes[key] = parse_axis(key, text)
    return axes


def parse_axis(key: str, text: str) -> SweepAxis:
    """Parse one setting's values: `A,B,C` or `LOW..HIGH`."""
    require_key(key)
    if bounds := _RANGE.fullmatch(text):
        return Range(*map(float, bounds.groups()))
    return [parse_value(key, item) for item in _ITEM.findall(text) if item.strip()]


def format_axis(axis: SweepAxis) -> str:
    """Return the text that `parse_axis` reads as this axis."""
    if isinstance(axis, Range):
        return f"{axis.low:g}..{axis.high:g}"
    return ", ".join(map(format_value, axis))


def read_plan(table: Mapping[str, Any]) -> Plan:
    """Read a preset's [sweep] table, given under dotted keys: `seeds`, `draws`, and the axes."""
    over: dict[str, SweepAxis] = {}
    for key, value in table.items():
        if key in ("seeds", "draws"):
            if type(value) is not int:
                raise InputError(f"sweep.{key} must be a whole number.")
        elif "." not in key and (hint := did_you_mean(key, ["seeds", "draws"])):
            raise InputError(f"sweep.{key} is not a setting.{hint}")
        elif isinstance(value, str):
            over[key] = parse_axis(key, value)
        else:
            require_key(key)
            over[key] = value if isinstance(value, list) else [value]
    return Plan(over, table.get("seeds", 1), table.get("draws", 0))


def plan_table(plan: Plan) -> dict[str, Any]:
    """Return the table that `read_plan` reads as this plan."""
    axes = {key: format_axis(axis) for key, axis in plan.over.items()}
    return {"seeds": plan.seeds, "draws": plan.draws, **axes}


def run_count(plan: Plan) -> int:
    """Count a plan's runs. Raise InputError if it makes no sense, or has too many."""
    if plan.seeds < 1 or plan.draws < 0:
        raise InputError("A sweep needs at least 1 seed, and its draws cannot be negative.")
    if "train.seed" in plan.over and plan.seeds > 1:
        raise InputError("Sweep over train.seed, or ask for a number of seeds, but not both.")
    if plan.draws and not plan.over:
        raise InputError("Random draws need a setting to draw, as in optimizer.lr=1e-4..0.1.")
    for key, axis in plan.over.items():
        if not axis:
            raise InputError(f"{key} is swept over no values.", key)
        if isinstance(axis, Range) and not plan.draws:
            raise InputError(f"{key} is a range, so give a number of draws, such as 20.", key)
    choices = plan.draws * len(_splits(plan)) or math.prod(map(len, plan.over.values()))
    count = plan.seeds * choices
    if count > MAX_RUNS:
        raise InputError(
            f"That is {count:,} runs, and a sweep holds at most {MAX_RUNS:,}. Use fewer values or"
            " seeds, or random draws in place of the whole grid."
        )
    return count


def checked_count(base: Settings, plan: Plan) -> int:
    """Count the runs and check the values too: all of a small plan, a sample of a large one."""
    count = run_count(plan)
    if count > _QUICK_CHOICES * plan.seeds:
        over = dict(plan.over)
        if isinstance(seeds := over.get(SPLIT_SEED), list):
            over[SPLIT_SEED] = seeds[:1]  # or each draw would be repeated for all of them
        trials(base, Plan(over, draws=_QUICK_CHOICES))
        return count
    return len(trials(base, replace(plan, seeds=1))) * plan.seeds


def likely_axis(key: str, base: Settings) -> SweepAxis:
    """Suggest values around the present one, to start a plan from."""
    setting, value = keys()[key], base.flat()[key]
    if key == "model.hidden" and value:
        return [[max(round(width * factor), 1) for width in value] for factor in (0.5, 1, 2)]
    if setting.types == {"boolean"}:
        return [False, True]
    if setting.log and value:
        return [type(value)(float(f"{value * factor:.2g}")) or 1 for factor in (0.3, 1, 3)]
    others = [] if setting.types == {"array"} else setting.choices
    return [value, *[choice for choice in others if choice != value][:2]]


def trials(base: Settings, plan: Plan) -> list[SweepPoint]:
    """Expand a plan into its choices of values, without repeats.

    Seeds count up from `train.seed`, which also seeds the draws.
    """
    run_count(plan)
    points: Iterable[Iterable[Any]] = product(*plan.over.values())
    if plan.draws:
        rng = random.Random(base.train.seed)
        drawn = [
            {key: _draw(key, axis, base, rng) for key, axis in plan.over.items()}
            for _ in range(plan.draws)
        ]
        points = [(choice | split).values() for choice in drawn for split in _splits(plan)]
    chosen = dict.fromkeys(change(base, dict(zip(plan.over, p, strict=True))) for p in points)
    if any(settings.train.devices > 1 for settings in chosen):
        raise InputError("A sweep gives each run one device. Leave train.devices at 1.")
    return [
        SweepPoint(
            {key: settings.flat()[key] for key in plan.over},
            [change(settings, {"train.seed": settings.train.seed + n}) for n in range(plan.seeds)],
        )
        for settings in chosen
    ]


def _splits(plan: Plan) -> list[dict[str, Any]]:
    """Return the changes that each random draw is repeated with, so all have the same splits."""
    if not plan.draws or SPLIT_SEED not in plan.over or len(plan.over) == 1:
        return [{}]
    if isinstance(seeds := plan.over[SPLIT_SEED], Range):
        raise InputError(
            f"Settings compare only on the same splits, so list them: {SPLIT_SEED}=0,1,2.",
            SPLIT_SEED,
        )
    return [{SPLIT_SEED: seed} for seed in seeds]


def _draw(key: str, axis: SweepAxis, base: Settings, rng: random.Random) -> Any:
    if not isinstance(axis, Range):
        return rng.choice(axis)
    setting, (low, high) = keys()[key], sorted(axis)
    if key == "model.hidden":  # one width, for as many layers as there are
        return [round(_log_uniform(key, low, high, rng))] * max(1, len(base.model.hidden))
    if not setting.types & {"integer", "number"}:
        raise InputError(f"{key} is not a number, so it takes a list of values, not a range.", key)
    value = _log_uniform(key, low, high, rng) if setting.log else rng.uniform(low, high)
    if "integer" in setting.types and math.isfinite(value):
        return round(value)
    return min(max(float(f"{value:.3g}"), low), high)


def _log_uniform(key: str, low: float, high: float, rng: random.Random) -> float:
    if low <= 0 or high == math.inf:
        raise InputError(f"{key} is drawn by factors, so its range must be above 0.", key)
    return math.exp(rng.uniform(math.log(low), math.log(high)))
