"""The confusion matrix, or predicted against actual."""

from rich.text import Text

from mlplab.tui.common.run_view import Drawing
from mlplab.views.mistakes import mistakes_view


class ConfusionView(Drawing):
    """The confusion matrix of a classifier, or a regression's predictions against the truth."""

    HELP = (
        "Where the best weights go wrong on the validation set, once the run has ended. For"
        " classes it is a confusion matrix, whose diagonal holds the right predictions. For"
        " regression it is predicted against actual, where a perfect fit is a straight line."
    )

    def tab_title(self, usual: str) -> str | None:
        run = self.watched.run
        if not (run and run.started):
            return None
        return usual if run.started.data.task == "classification" else "Residuals"

    def draw(self, width: int, height: int) -> Text:
        return self.as_text(mistakes_view(self.watched.run, width, height), width)
