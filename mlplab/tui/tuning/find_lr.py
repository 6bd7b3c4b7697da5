"""The learning-rate range test, for the settings in the form."""

from functools import partial

from rich.console import RenderableType
from rich.text import Text

from mlplab import api
from mlplab.runs.searches import RateRecord, RateTest
from mlplab.settings.schema import Settings
from mlplab.tui.session import Session
from mlplab.tui.tuning.search import SearchDialog
from mlplab.views.searches import rate_chart, rate_verdict


class FindLrDialog(SearchDialog[RateRecord, float]):
    """A dialog that follows a range test, and returns the learning rate that it chose."""

    HELP = (
        "The range test is one short run, whose learning rate grows at every step. The loss is"
        " flat where steps are too small to matter, falls where they are useful, and rises where"
        " they overshoot. Rates from the falling part are then compared in short trials."
    )
    TAKE = "take the rate"

    def __init__(self, session: Session, settings: Settings) -> None:
        super().__init__("Find the learning rate", session, partial(api.start_rate_test, settings))

    def verdict(self, search: RateTest) -> Text:
        return rate_verdict(search)

    def above_trials(self, search: RateTest) -> list[RenderableType]:
        width = self.query_one("VerticalScroll").size.width - 2  # beside a scroll bar
        return [rate_chart(search, width, min(max(self.size.height - 16, 8), 16))]

    def result(self, search: RateTest) -> float | None:
        return search.record.rate

    def on_unmount(self) -> None:
        """With its folder gone, a test that is still under way ends too."""
        if self.search:
            api.discard_rate_test(self.search)
