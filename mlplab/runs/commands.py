"""What a reader can ask of a run's worker. Only `Stop` applies to a member of a larger stack."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, TypeAdapter

from mlplab.runs.events import Record


class Stop(Record):
    """End the run, keeping the best weights so far."""

    kind: Literal["stop"] = "stop"


class Pause(Record):
    """Wait, after `steps` more steps. Sent again while paused, it steps on."""

    kind: Literal["pause"] = "pause"
    steps: int = Field(default=0, ge=0)


class Play(Record):
    """Carry on after a pause."""

    kind: Literal["play"] = "play"


class Pace(Record):
    """Slow down so that the whole run would take at least `seconds`; 0 is full speed."""

    kind: Literal["pace"] = "pace"
    seconds: float = Field(ge=0, allow_inf_nan=False)


class Steer(Record):
    """Change some of `settings.schema.STEERABLE` from the next step on."""

    kind: Literal["steer"] = "steer"
    changes: dict[str, Any]


Command = Stop | Pause | Play | Pace | Steer
COMMAND: TypeAdapter[Command] = TypeAdapter(
    Annotated[Command, Field(discriminator="kind")], config=ConfigDict(defer_build=True)
)
