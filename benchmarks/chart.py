"""The chart of speed ratios."""

import numpy as np
from matplotlib.figure import Figure

_TICKS = 0.5, 1, 2, 5, 10, 20, 50


def draw(results, path):
    """`results` has a list of the same pieces of work for each number of threads."""
    works = [result.work.replace("`", "") for result in next(iter(results.values()))]
    figure = Figure(figsize=(9, 0.36 * len(works) + 1), layout="constrained")
    axes, height = figure.subplots(), 0.8 / len(results)
    for index, (threads, each) in enumerate(results.items()):
        ratios, places = np.array([result.ratio for result in each]), np.arange(len(works)) + index * height
        colour = ("#2563eb", "#93c5fd", "#94a3b8")[index % 3]
        bars = axes.barh(
            places, ratios - 1, height, left=1, color=colour, label=f"{threads} thread{'s' * (threads > 1)}"
        )
        axes.bar_label(bars, [f"{ratio:.1f}x" for ratio in ratios], padding=3, fontsize=8)
    axes.set_yticks(np.arange(len(works)) + 0.4 - height / 2, works)
    axes.set(xscale="log", xlabel="Times as fast as the fastest peer")
    axes.set_xticks(_TICKS, map(str, _TICKS))
    axes.minorticks_off()
    axes.set_xlim(0.5, 1.5 * max(result.ratio for each in results.values() for result in each))
    axes.axvline(1, color="#64748b", linewidth=0.8, linestyle=":", zorder=0)
    axes.invert_yaxis()
    axes.margins(y=0.01)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="upper right")
    figure.savefig(path, dpi=110)
