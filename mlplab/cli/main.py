"""The `mlplab` command: finds the subcommand, and turns mistakes into messages and exit codes."""

import atexit
import gc
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from mlplab.cli.exit_codes import BAD_INPUT, FAILED, INTERRUPTED
from mlplab.cli.options import refuse_repeated_options
from mlplab.cli.streams import prepare_streams, require_open
from mlplab.errors import InputError, did_you_mean
from mlplab.formatting import describe_os_error

# In the order of `mlplab --help`.
COMMANDS = (
    "play",
    "run",
    "attach",
    "resume",
    "diagnose",
    "fix",
    "find-lr",
    "tune",
    "sweep",
    "sweeps",
    "presets",
    "runs",
    "show",
    "label",
    "compare",
    "report",
    "predict",
    "evaluate",
    "importance",
    "export",
    "hand-in",
    "collect",
    "stop",
    "delete",
)
# These are passed a worker, which they close once they have given it their job.
_TRAINING_COMMANDS = ("run", "diagnose", "fix", "find-lr", "tune", "sweep")
_HELP_OPTIONS = ["-h", "--help"]


class Commands(click.Group):
    """The group of all the subcommands, with the checks and the error handling that they share."""

    def main(self, args: Sequence[str] | None = None, *rest: Any, **kwargs: Any) -> Any:
        if args is None:  # the process is mlplab's own, and not that of a caller
            prepare_streams()
        atexit.register(gc.freeze)  # the last collection would take a tenth of a quick command
        return super().main(args, *rest, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Return a subcommand. Only its own module is imported, so no command pays for another."""
        match cmd_name:
            case "play":
                from mlplab.cli import play

                commands = [play.play]
            case "run" | "attach" | "resume":
                from mlplab.cli import train

                commands = [train.run, train.attach, train.resume]
            case "diagnose" | "fix" | "find-lr":
                from mlplab.cli import search

                commands = [search.diagnose, search.fix, search.find_lr]
            case "tune":
                from mlplab.cli import tune

                commands = [tune.tune]
            case "sweep":
                from mlplab.cli import sweep

                commands = [sweep.sweep]
            case "runs" | "sweeps" | "label":
                from mlplab.cli import history

                commands = [history.runs, history.sweeps, history.label]
            case "presets" | "show":
                from mlplab.cli import listing

                commands = [listing.presets, listing.show]
            case "compare" | "report":
                from mlplab.cli import compare

                commands = [compare.compare, compare.report]
            case "predict" | "evaluate" | "importance" | "export":
                from mlplab.cli import export

                commands = [export.predict, export.evaluate, export.importance, export.export]
            case "hand-in" | "collect":
                from mlplab.cli import classroom

                commands = [classroom.hand_in, classroom.collect]
            case "stop" | "delete":
                from mlplab.cli import control

                commands = [control.stop, control.delete]
            case _:
                return None
        return next(command for command in commands if command.name == cmd_name)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Parse the arguments, reading `mlplab [PRESET]` as `mlplab play [PRESET]`."""
        if not args or args[0] not in (*COMMANDS, *_HELP_OPTIONS, "--version"):
            _catch_misspelt_command(args)
            args = ["play", *args]
        if args[0] != "play":
            # Imports make many objects and little garbage, so fewer collections save a tenth.
            ctx.call_on_close(partial(gc.set_threshold, *gc.get_threshold()))
            gc.set_threshold(500_000)
        return super().parse_args(ctx, args)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        trains = args[0] in _TRAINING_COMMANDS and set(args).isdisjoint(_HELP_OPTIONS)
        if trains and not ctx.resilient_parsing:  # which is shell completion
            from mlplab.runs.workers import Worker

            # First of all, so that torch loads while the command loads and reads its input.
            ctx.obj = ctx.with_resource(Worker())
        name, command, rest = super().resolve_command(ctx, args)
        if name == "play":  # Textual draws on standard error
            require_open("stderr")
        if command:
            refuse_repeated_options(command, rest)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except InputError as error:
            _print_error(str(error))
            ctx.exit(BAD_INPUT)
        except KeyboardInterrupt:
            ctx.exit(INTERRUPTED)
        except BrokenPipeError:
            raise  # the reader has seen enough, and click leaves quietly
        except OSError as error:
            _print_error(describe_os_error(error))
            ctx.exit(FAILED)


def _catch_misspelt_command(args: list[str]) -> None:
    if args and (hint := did_you_mean(args[0], COMMANDS)) and not Path(args[0]).exists():
        from mlplab.settings.presets import preset_paths

        if args[0] not in preset_paths() and not did_you_mean(args[0], preset_paths()):
            raise click.UsageError(f"{args[0]!r} is neither a command nor a preset.{hint}")


def _print_error(message: str) -> None:
    from mlplab.views.text import printable

    click.echo(f"Error: {printable(message)}", err=True)


@click.group(cls=Commands, context_settings={"help_option_names": _HELP_OPTIONS})
@click.version_option(package_name="mlplab")
def main() -> None:
    """A terminal playground for multilayer perceptrons.

    `mlplab [PRESET]` opens the playground, and `mlplab FOLDER` a folder of lessons.
    A RUN is an id, its start, a label's name, or `last`.
    A sweep's id, or `sweep` for the latest, works with show, attach, stop, resume and delete.
    A tuning's id, or `tune` for the latest, works with attach and stop.
    """
