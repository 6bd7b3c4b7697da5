import re
from pathlib import Path

from docs.settings_page import PAGE, page
from mlplab.cli.main import COMMANDS

ROOT = Path(__file__).parent.parent


def test_the_settings_page_is_current():
    assert PAGE.read_text(encoding="utf-8") == page(), "run: python -m docs.settings_page"


def test_every_command_is_in_the_manual():
    manual = (ROOT / "docs" / "commands.md").read_text(encoding="utf-8")
    assert [name for name in COMMANDS if not re.search(rf"[` ]{name}\b", manual)] == []


def test_ci_runs_the_readmes_test_command():
    command = (ROOT / ".ci" / "run").read_text().splitlines()[-1]
    assert f"\n{command}\n" in (ROOT / "README.md").read_text(encoding="utf-8")


def test_links_between_pages_lead_somewhere():
    links = [
        source.parent / target
        for source in (ROOT / "README.md", *ROOT.glob("docs/*.md"))
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", source.read_text(encoding="utf-8"))
    ]
    assert links
    assert [link for link in links if not link.exists()] == []
