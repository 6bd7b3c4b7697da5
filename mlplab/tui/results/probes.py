"""The latest probe of each layer."""

from rich.text import Text

from mlplab.tui.common.run_view import Drawing
from mlplab.views.probes import gradient_chart, probe_table

_CHART_LINES = 6  # the least in which a chart says anything


class LayerProbes(Drawing):
    """A table of each layer's latest probe, over a chart of the gradients if there is room."""

    HELP = (
        "The latest probe of each layer. Gradient is the size of its weights' gradient, and"
        " should be of like size in every layer. Stddev is the standard deviation of its outputs"
        " over the examples. Dead units have no slope on any example, and saturated ones sit in the"
        " flat ends of sigmoid or tanh. Update is the latest step over the size of the weights."
    )

    def draw(self, width: int, height: int) -> Text:
        table = probe_table(self.watched.run, width, height)
        room = height - len(table.split("\n")) - 1
        if room < _CHART_LINES:
            return table
        return Text("\n\n").join([table, gradient_chart(self.watched.run, width, room)])
