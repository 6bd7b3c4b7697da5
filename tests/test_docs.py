import re
from fnmatch import fnmatch
from pathlib import Path

from docs.settings_page import PAGE, page
from mlplab.cli.main import COMMANDS
from mlplab.settings.conditions import MEASURES
from mlplab.settings.lesson_steps import KEY_NAMES, TABS
from mlplab.settings.presets import BUILT_IN
from tests.support.commands import mlplab
from tests.support.lessons import follow, lesson_file

ROOT = Path(__file__).parent.parent


def test_the_settings_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == page(), "run: python -m docs.settings_page"


def test_every_command_is_in_the_manual():
    manual = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    assert [name for name in COMMANDS if not re.search(rf"[` ]{name}\b", manual)] == []


def test_every_lesson_and_every_word_of_the_lesson_format_is_in_the_manual():
    def quoted(page):
        return re.findall(r"`([\w*-]+)`", (ROOT / "docs" / page).read_text(encoding="utf-8"))

    names, listed = [path.stem for path in BUILT_IN.glob("*.toml")], quoted("course.md")
    assert [name for name in names if not any(fnmatch(name, one) for one in listed)] == []
    assert {*MEASURES, *KEY_NAMES, *TABS} <= set(quoted("teaching.md"))


def test_the_manuals_lesson_can_be_followed(tmp_path):
    manual = (ROOT / "docs" / "teaching.md").read_text(encoding="utf-8")
    lesson = lesson_file(tmp_path, re.search(r"```toml(.*?)```", manual, re.DOTALL)[1])
    assert [(step.met_before, step.met) for step in follow(lesson)] == [(False, True)] * 2


def test_ci_runs_the_readmes_test_command():
    command = (ROOT / ".ci" / "run").read_text().splitlines()[-1]
    assert f"\n{command}\n" in (ROOT / "README.md").read_text(encoding="utf-8")


def test_links_between_pages_lead_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings}

    links = [
        (source, source.parent / (target or source.name), anchor)
        for source in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"))
        for target, anchor in re.findall(
            r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", source.read_text(encoding="utf-8")
        )
    ]
    assert links
    assert [
        f"{source.name}: {target.name}#{anchor}"
        for source, target, anchor in links
        if not target.exists() or (anchor and anchor not in anchors(target))
    ] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [
        page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme
    ] == []


def test_the_readmes_diagnosis_is_what_the_commands_print():
    def without_numbers(text):  # another processor rounds differently
        return re.sub(r"\d[\d.,]*", "#", " ".join(text.split()))

    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    commands = re.search(r"```console\n(.*?)```", readme, re.DOTALL)[1].split("$ mlplab ")[1:]
    assert commands
    for command, *lines in map(str.splitlines, commands):
        printed = without_numbers(mlplab(*command.split()).stdout)
        for line in lines:
            assert without_numbers(line.removesuffix("...")) in printed
