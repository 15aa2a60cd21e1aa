"""One measure against training steps, with a curve for each group of runs."""

import io
import warnings
from collections.abc import Mapping, Sequence
from itertools import cycle, product

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from temd3_ros.report.runs import Run
from temd3_ros.report.statistics import mean_curve

TITLES = {
    "eval_success": "Success, policy alone",
    "eval_return": "Return, policy alone",
    "return": "Return while exploring",
    "critic_loss": "Critic loss",
    "actor_loss": "Actor loss (-Q)",
    "q1": "Value, by the first critic",
    "actor1_share": "First actor's share of decisions",
    "value_bias": "Value bias: estimate minus real return",
}
# Okabe and Ito's colours, which most colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")


def styles(labels: Sequence[str]) -> dict[str, tuple[str, str]]:
    """A line style and a colour for each label."""
    return dict(zip(labels, cycle(product(("solid", "dashed", "dotted"), COLOURS))))


def draw(measure: str, groups: Mapping[str, Sequence[Run]], legend: bool = False) -> Figure | None:
    """None if no run has the measure."""
    if not any(measure in run.series for runs in groups.values() for run in runs):
        return None
    figure = Figure(figsize=(5.2, 3.2))
    figure.subplots_adjust(0.13, 0.15, 0.97, 0.9)
    plot(figure.add_subplot(), measure, groups, legend)
    return figure


def plot(axes: Axes, measure: str, groups: Mapping[str, Sequence[Run]], legend: bool) -> None:
    for label, (dashes, colour) in styles(list(groups)).items():
        if curves := [run.series[measure] for run in groups[label] if measure in run.series]:
            steps, mean, band = mean_curve(curves, extend=measure.startswith("eval"))
            marker = "o" if len(steps) < 4 else None
            axes.plot(steps, mean, color=colour, linestyle=dashes, marker=marker, label=label.replace("$", r"\$"))
            axes.fill_between(steps, *band, color=colour, alpha=0.15, linewidth=0)
    axes.set_title(TITLES[measure], loc="left", fontsize=11)
    axes.set_xlabel("Training steps")
    axes.set_xlim(left=0)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    if measure in ("eval_success", "actor1_share"):
        axes.set_ylim(-0.02, 1.02)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    if legend:
        axes.legend(frameon=False, fontsize=9)


def to_svg(figure: Figure) -> bytes:
    image = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "temd3"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the browser has the fonts
        figure.savefig(image, format="svg", metadata={"Date": None})
    return image.getvalue()
