"""The lesson's panel on the main screen: the step, its goal, and the way on."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

from rich.text import Text
from textual import events
from textual.message import Message
from textual.screen import Screen

from mlplab.lessons.course import next_lesson
from mlplab.lessons.goals import GoalChecker, ran_to_end
from mlplab.lessons.progress import Progress
from mlplab.lessons.record import is_on_topic, latest_run, record_goals, record_lesson, record_sweep
from mlplab.runs.run import Run
from mlplab.settings.conditions import comparable
from mlplab.settings.edit import differences
from mlplab.settings.lesson_steps import Step
from mlplab.settings.presets import Preset, lessons_in
from mlplab.settings.schema import Settings
from mlplab.tui.common.dialog import Question, ask
from mlplab.tui.common.input_queue import READING
from mlplab.tui.common.run_view import Drawing
from mlplab.tui.common.toasts import errors_shown, toast
from mlplab.tui.lessons.keys import key_label, lesson_words
from mlplab.tui.lessons.menu import Act, LessonMenu
from mlplab.tui.session import Watched
from mlplab.views.lessons import (
    goal_standing,
    goal_words,
    lesson_parts,
    locked_words,
    solution_words,
)
from mlplab.views.text import one_line, shortened

_SWEEP_SECONDS = 1.0  # between looks at a sweep that is still training
_MOST_MARKS = 12  # steps that the heading has room to mark


class LessonPanel(Drawing):
    """A strip that shows the open lesson, and stays through edits and runs.

    It records the runs that it is shown under the lesson. It is hidden while there is no lesson,
    after the user has left it, and while the form holds data that the lesson is not about.
    """

    HELP = (
        "A lesson is a few steps. Each has a goal, which is checked when a run ends, or a question."
        " ✓ marks what is met, and ✗ what was found instead. Accuracy and R² are those of the best"
        " epoch, on the validation set.\n\nThe lesson's key goes on once the goal is met. Until"
        " then it opens a menu, which can show a solution, skip the step or leave the lesson. A"
        " step may lock settings, or hide the diagnosis. Leaving the lesson undoes both."
    )

    class Changed(Message):
        """`locked` or `hides_diagnosis` is not what it was."""

    @dataclass
    class Prepare(Message):
        """A step asks for settings in the form, a setting in focus, or a tab. Each may be empty."""

        settings: Settings | None
        key: str
        tab: str

    @dataclass
    class Chosen(Message):
        """The user has moved on to another lesson, which the screen should load."""

        preset: Preset

    def __init__(self, form_settings: Callable[[], Settings]) -> None:
        super().__init__()
        self._form_settings = form_settings
        self.preset: Preset | None = None
        self.course_folder: Path | None = None  # as opened by `mlplab FOLDER`
        self.locked: tuple[str, ...] = ()
        self.hides_diagnosis = False
        self.display = False
        self._progress = Progress(Preset("", "", Settings()))
        self._opened = self._step_began = _now()  # runs from before these are not theirs
        self._left = False
        self._met_before = False  # whether the step's goal was already met when it began
        self._recorded: tuple[str, str, int] | None = None  # the run, as it was last recorded
        self._is_cut = False  # whether the words are longer than the panel

    @property
    def step(self) -> Step | None:
        """The present step, or None if the lesson has none."""
        return self._progress.steps[self._progress.position] if self._progress.steps else None

    @property
    def is_met(self) -> bool:
        """Whether the present step's goal is met."""
        return bool(self.step) and self._progress.is_met(self._progress.position)

    def on_mount(self) -> None:
        self.app.screen_change_signal.subscribe(self, self._on_screen_change)

    def open(self, preset: Preset) -> None:
        """Take up a preset's lesson where the user left it.

        A preset with no file, as for a fixed run or one from the history, leaves the lesson open.
        """
        if preset.path is None or preset is self.preset:
            return
        self.preset, self._progress, self._left = preset, Progress(preset), False
        if preset.course_folder and not self.course_folder:
            self.course_folder = preset.course_folder
            self.call_after_refresh(self._name_unreadable_lessons, preset.course_folder)
        self._opened, self._met_before = _now(), self.is_met
        self.redraw()
        # Later, since the caller may yet fill the form, and what the user chose must stay.
        self.call_later(lambda: self._begin(self._form_settings() == preset.lesson.start))

    def show(self, watched: Watched) -> None:
        """Record the run under the lesson, and redraw. Only a new or an ended run is news."""
        self.watched, run = watched, watched.run
        state = (run.id, run.status, len(run.epochs) if run.ended else 0) if run else None
        if state == self._recorded:
            return
        self._recorded = state
        if run:
            with errors_shown(self):
                if self.preset and not self._left and run.created >= self._opened:
                    record_lesson(run, self.preset)
                if run.ended:
                    record_goals(run)
                    self._progress.refresh()
        self.redraw()

    def proceed(self, menu: bool = False) -> None:
        """Do what the lesson's key does: go on if the goal is met, or else open the menu."""
        if not (self.preset and self._has_lesson):
            toast(self, f"This preset has no lesson. {key_label('presets')} lists the course.")
        elif not self.display:
            self._come_back(self.preset)
        elif menu or self._is_cut or not self.is_met:
            asks = bool(self.step and self.step.choices) and not (menu or self._is_cut)
            ask(self, self._menu(self.preset, answers_only=asks), self._act)
        else:
            self._act(self._go_on)

    def on_click(self, event: events.Click) -> None:
        self.proceed(menu=event.y > 0)

    def _name_unreadable_lessons(self, folder: Path) -> None:
        """The course passes over them, which nobody would otherwise notice."""
        with errors_shown(self):
            if names := [n for n, one in lessons_in(folder).items() if not isinstance(one, Preset)]:
                words = f"{key_label('presets')} lists the lessons, and says why."
                toast(self, f"Cannot read {shortened(', '.join(names), 80)}. {words}", "warning")

    # Drawing

    def redraw(self) -> None:
        """Bring the panel, the locks and the hiding up to date. Call it after each edit."""
        settings, step = self._form_settings(), self.step
        on_topic = bool(self.preset and is_on_topic(self.preset, settings))
        self.display = shown = on_topic and self._has_lesson and not self._left
        # A locked setting that has changed anyway, as by a remedy, must be free to change back.
        changed = step.changed_keys(comparable(settings)) if step else []
        locked = tuple(key for key in step.locked if key not in changed) if step and shown else ()
        hides = shown and self._progress.hides_diagnosis
        if (locked, hides) != (self.locked, self.hides_diagnosis):
            self.locked, self.hides_diagnosis = locked, hides
            self.post_message(self.Changed())
        if shown and self.preset and self.is_attached:
            lines = self._lines(self.preset, self.size.width or self.screen.size.width)
            self.styles.height = len(lines)
            self.paint(lines)

    @property
    def _has_lesson(self) -> bool:
        lesson = self.preset and self.preset.lesson
        return bool(lesson and (lesson.steps or lesson.watch or lesson.attempt))

    def _lines(self, preset: Preset, width: int) -> list[Text]:
        def wrapped(text: Text) -> list[Text]:
            return list(text.wrap(self.app.console, max(width, 10)))

        step, most = self.step, max(self.screen.size.height // 8, 2)
        if step:
            words = wrapped(lesson_words(step.explanation if self._explains(step) else step.text))
            goal = wrapped(line)[:2] if (line := self._goal_line(step)) else []
            # As tall as the step will ever be, so that meeting its goal does not move the charts.
            before, after = (
                len(wrapped(lesson_words(one))) for one in (step.text, step.explanation)
            )
            height = max(min(before, most) + bool(step.goal), min(after, most) + 1)
        else:
            words, goal, height = wrapped(Text(" ").join(lesson_parts(preset))), [], 0
        self._is_cut, words = len(words) > most, words[:most]
        if self._is_cut:
            words[-1].truncate(width - 2)
            words[-1].append(" …")
        padding = [Text()] * (height - len(words) - len(goal))
        return [self._heading(preset, width), *words, *padding, *goal]

    def _heading(self, preset: Preset, width: int) -> Text:
        progress, count = self._progress, len(self._progress.steps)
        place = Text(f" · step {progress.position + 1} of {count}" if count else "")
        if 1 < count <= _MOST_MARKS:
            marks = (("✓", "green") if progress.is_met(n) else ("○", "") for n in range(count))
            place += Text.assemble(" ", *marks)
        if self._is_cut:
            verb = "Read on"
        elif self.is_met:
            verb = self._onward
        else:
            verb = "Answer" if self.step and self.step.choices else "Lesson menu"
        style = "bold reverse green" if self.is_met else "reverse" if verb == "Answer" else ""
        button = Text.assemble(" ", (key_label("lesson"), "bold"), f" {verb} ", style=style)
        name = shortened(preset.name, max(width - place.cell_len - button.cell_len - 12, 4))
        title = Text.assemble((f"Lesson: {name}", "bold"), place, " ")
        return Text.assemble(
            title, ("─" * (width - title.cell_len - button.cell_len), "dim"), button
        )

    def _goal_line(self, step: Step) -> Text:
        progress = self._progress
        if self.is_met:
            run = self.watched.run
            is_another = run and step.seeds == 1 and not GoalChecker(run).meets(step)
            by = " by an earlier run" if is_another else ""
            words = f"Right: {step.answer}" if step.choices else f"Goal met{by}: {goal_words(step)}"
            line = Text.assemble((f"✓ {one_line(words)}", "bold green"))
            if progress.finished and self.preset and self.preset.course_folder:
                line += lesson_words(" · {key:lesson_menu} to hand in")
            return line
        if step.choices:
            wrong = [shortened(answer, 60) for answer in progress.answers(progress.position)[-1:]]
            return Text("".join(f"✗ Not “{answer}”. Try again." for answer in wrong), "red")
        run, seeds = self._run_of_form, len(progress.runs(progress.position))
        line = Text.assemble(
            ("○ Goal: ", "bold"), goal_standing(step, self._form_settings(), run, seeds)
        )
        if run and run.ended and not ran_to_end(run):
            line.append(" · let a run finish", "yellow")
        return line

    def _explains(self, step: Step) -> bool:
        """Whether to show the explanation. A step that is done again shows its text first."""
        run = self.watched.run
        is_new = run and run.created >= self._opened and GoalChecker(run).meets(step)
        just_met = not self._met_before or bool(is_new)
        return bool(step.explanation) and self.is_met and just_met

    @property
    def _run_of_form(self) -> Run | None:
        """The run on show, if it was made in this step and the form has not been edited since."""
        run = self.watched.run
        is_fresh = run and run.created >= self._step_began and run.settings == self._form_settings()
        return run if is_fresh else None

    # Moving through the lesson

    @property
    def _onward(self) -> str:
        progress = self._progress
        return "Next step" if progress.position + 1 < len(progress.steps) else "Next lesson"

    def _menu(self, preset: Preset, answers_only: bool) -> LessonMenu:
        step, position = self.step, self._progress.position
        heading, parts, answers = f"Lesson: {one_line(preset.name)}", lesson_parts(preset), {}
        commands: dict[str, Act] = {}
        if step:
            heading += f" · step {position + 1} of {len(self._progress.steps)}"
            parts = [lesson_words(step.text)]
            if self.is_met:
                parts += [self._goal_line(step), lesson_words(step.explanation)]
            else:
                parts.append(self._goal_line(step))
                answers = {choice: partial(self._answer, choice) for choice in step.choices}
            if step.locked:
                parts.append(Text(f"Locked: {locked_words(step)}.", "dim"))
        if self.is_met or not step:
            commands[self._onward] = self._go_on
        else:
            commands["Back to the playground"] = lambda: None
            if solution_words(step):
                commands["Put a solution in the form"] = partial(self._solve, step)
            commands["Skip this step"] = self._go_on
        if position:
            commands["Previous step"] = partial(self._move_to, position - 1)
        if self._progress.met_count:
            commands["Start this lesson again"] = self._ask_to_start_again
            commands["Hand in"] = self._hand_in
        commands["Leave the lesson"] = self._leave
        if answers_only:  # the panel shows the question
            return LessonMenu("Your answer", None, answers, commands)
        return LessonMenu(heading, Text("\n\n").join(filter(None, parts)), answers, commands)

    def _act(self, act: Act) -> None:
        with errors_shown(self):
            act()
        self.redraw()

    def _answer(self, choice: str) -> None:
        self._progress.answer(self._progress.position, choice)
        if not self.is_met:
            self.proceed()  # to try again

    def _solve(self, step: Step) -> None:
        self.post_message(self.Prepare(step.solution, _first_change(step), ""))
        toast(self, f"The form now has {solution_words(step)}. {key_label('train')} trains it.")

    def _go_on(self) -> None:
        progress = self._progress
        if progress.position + 1 < len(progress.steps):
            self._move_to(progress.position + 1)
        elif self.preset and (following := next_lesson(self.preset)):
            if progress.steps:  # it will open on the first step that is left, or at the top
                unmet = (n for n in range(len(progress.steps)) if not progress.is_met(n))
                progress.move_to(next(unmet, 0))
            self.post_message(self.Chosen(following))
        else:
            toast(self, f"That was the last lesson. {key_label('presets')} lists them all.")

    def _move_to(self, position: int) -> None:
        self._progress.move_to(position)
        self._begin(True)

    def _ask_to_start_again(self) -> None:
        words = "This forgets the goals that you have met, and your answers. Your runs are kept."
        answers: dict[str, Act | None] = {"Start again": self._start_again, "Cancel": None}
        ask(self, Question("Start again", words, answers), self._act)

    def _start_again(self) -> None:
        self._progress.start_again()
        self._step_began, self._met_before = _now(), False
        self._prepare(self._progress.steps[0].settings)

    def _hand_in(self) -> None:
        from mlplab.tui.lessons.hand_in import HandIn

        self.app.push_screen(HandIn(latest_run(self._progress, self.watched.run)))

    def _leave(self) -> None:
        self._left = True
        toast(self, f"{key_label('lesson')} brings the lesson back.")

    def _come_back(self, preset: Preset) -> None:
        self._left = False
        if self.step:
            self._begin(True)
        elif not is_on_topic(preset, self._form_settings()):
            self.post_message(self.Prepare(preset.settings, "", ""))
        self.redraw()

    def _begin(self, may_reset: bool) -> None:
        """Begin the present step. With `may_reset`, the form takes the settings that it needs."""
        self._step_began, self._met_before = _now(), self.is_met
        if step := self.step:
            needed = step.resets_form or step.changed_keys(comparable(self._form_settings()))
            self._prepare(step.settings if may_reset and needed else None)

    def _prepare(self, settings: Settings | None) -> None:
        if step := self.step:
            # Where the diagnosis is hidden, the focus would give the cause away.
            key = "" if step.hides_diagnosis else _first_change(step)
            self.post_message(self.Prepare(settings, key, step.tab))

    # Sweeps, whose runs are never on show

    def _on_screen_change(self, screen: Screen[object]) -> None:
        if screen is self.screen:
            self._check_sweep()

    def _check_sweep(self) -> None:
        if self.preset and self.display and self.step and self.step.seeds > 1 and not self.is_met:
            self.run_worker(self._record_sweep(self.preset), group=READING)

    async def _record_sweep(self, preset: Preset) -> None:
        with errors_shown(self):
            if await asyncio.to_thread(record_sweep, preset, self._opened):
                self.set_timer(_SWEEP_SECONDS, self._check_sweep)
        self._progress.refresh()
        self.redraw()


def _now() -> datetime:
    return datetime.now().astimezone()


def _first_change(step: Step) -> str:
    """The setting that a step is about: the first that its solution changes, if it has one."""
    changed = differences(step.settings, step.solution or step.settings)
    return next((key for key in step.table.get("solution", ()) if key in changed), "")
