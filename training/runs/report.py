"""A run's `report.html`: one page that needs no other file."""

import base64
import io
import warnings
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import FormatStrFormatter, NullFormatter, PercentFormatter

from keras_relational.teacher.given_up import History, by_lesson, given_up
from training.common.writing import write_text
from training.runs.config import RunConfig

#: With more categories than this, the picture of the mixture numbers them.
_MOST_NAMED = 100

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1f2328; background: #fff;
       max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
img { max-width: 100% }
table { border-collapse: collapse }
th, td { text-align: left; padding: .15rem 1.5rem .15rem 0; border-bottom: 1px solid #e6e9ec;
         overflow-wrap: anywhere }
tbody th { font-weight: normal }
meter { width: 10rem }
"""


def write_report(
    path: Path, config: RunConfig, metric: str, history: History, results: dict[str, Any]
) -> None:
    """Writes the curves, the score in each category, the mixture over time and the settings."""
    title = escape(f"{config.task}: {config.model} ({config.size})")
    headline = (
        f"Test {metric} {_format(metric, results[f'test_{metric}'])} on {results['test_count']:,} "
        f"examples of {config.data['name']}. Supervision: {config.supervision}. "
        f"{results['steps']:,} steps in {results['training_seconds'] / 60:.1f} minutes "
        f"on {results['hardware']}."
    )
    flags = config.to_dict()
    data, settings = flags.pop("data"), flags.pop("settings")
    rows = {key: [escape(str(x))] for key, x in (flags | data | settings).items() if x is not None}
    has_categories = len(history[0]["mixture"]) > 1
    write_text(
        path,
        f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title><style>{_STYLE}</style></head><body>
<h1>{title}</h1>
<p>{escape(headline)}</p>
<h2>Curves</h2>
{_image(_curves(history, metric, has_categories), f"Loss and {metric} at each step")}
{_by_category(config, metric, history, results) if has_categories else ""}
<h2>Settings</h2>
{_table(rows)}
</body></html>
""",
    )


def _by_category(config: RunConfig, metric: str, history: History, results: dict[str, Any]) -> str:
    has_teacher = config.curriculum == "ddpg" and metric == "accuracy"
    rows = {}
    for name, value in results[f"test_{metric}_by_category"].items():
        meter = [f'<meter value="{value:.3f}"></meter>'] if metric == "accuracy" else []
        rows[name] = [results["test_count_by_category"][name], _format(metric, value), *meter]
    return f"""<h2>Mixture over time</h2>
<p>Each category's share of each lesson, as a multiple of the uniform share, and its validation
{escape(metric)} after that lesson. Grey means that it has no validation examples.</p>
{_image(_mixture(history, metric), f"Each category's share and {metric} in each lesson")}
{_given_up(history) if has_teacher else ""}
<h2>Test {escape(metric)} by category</h2>
<p>An example counts towards every category that it is in.</p>
{_table(rows, "category", "examples", metric)}"""


def _given_up(history: History) -> str:
    heading = "<h2>Categories that the teacher gave up on</h2>"
    rows = {}
    for category in given_up(history):
        scores = (_format("accuracy", x) for x in (category.train_accuracy, category.val_accuracy))
        rows[category.name] = [f"{category.share:.2f} x", *scores]
    if not rows:
        return f"{heading}<p>None.</p>"
    return f"""{heading}
<p>In the last third of the run these got less than half the uniform share, although the model did
much worse on them than on what it was taught. <strong>Check their labels</strong>, above all where
training accuracy is below validation accuracy. They may also be too hard for this model, or for a
run of this length.</p>
{_table(rows, "category", "share", "training accuracy", "validation accuracy")}"""


def _table(rows: dict[str, list[Any]], *columns: str) -> str:
    """`rows` has the cells after each name. They are HTML already; names and columns are text."""
    head = "".join(f"<th>{escape(column)}</th>" for column in columns)
    body = "".join(
        f"<tr><th>{escape(name)}</th>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>"
        for name, cells in rows.items()
    )
    return f"<table><thead>{head and f'<tr>{head}</tr>'}</thead><tbody>{body}</tbody></table>"


def _format(metric: str, value: float) -> str:
    if np.isnan(value):
        return "none"
    return f"{value:.1%}" if metric == "accuracy" else f"{value:.3g}"


def _image(figure: Figure, description: str) -> str:
    picture = io.BytesIO()
    with warnings.catch_warnings():
        # The table below the picture shows every name, in whatever script it is written.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure.savefig(picture, format="png", dpi=150)
    encoded = base64.b64encode(picture.getvalue()).decode()
    return f'<img alt="{escape(description)}" src="data:image/png;base64,{encoded}">'


def _curves(history: History, metric: str, has_categories: bool) -> Figure:
    figure = Figure(figsize=(10, 3), layout="constrained")
    steps = [record["step"] for record in history]
    panels = figure.subplots(1, 3 if has_categories else 2)
    for axes, name in zip(panels, ("loss", metric), strict=False):
        for split, label in (("train", "training"), ("val", "validation")):
            axes.plot(steps, [record[f"{split}_{name}"] for record in history], ".-", label=label)
        axes.set(title=name, xlabel="step", yscale="log" if metric == "mse" else "linear")
        axes.legend(frameon=False)
    if not has_categories:
        return figure
    entropy, uniform = panels[2], np.log(len(history[0]["mixture"]))
    entropy.plot(steps, [record["mixture_entropy"] for record in history], ".-", color="C2")
    entropy.axhline(uniform, color="grey", linestyle=":", label="uniform")
    entropy.set(title="mixture entropy (nats)", xlabel="step", ylim=(0, 1.1 * uniform + 0.01))
    entropy.legend(frameon=False, loc="lower right")
    return figure


def _mixture(history: History, metric: str) -> Figure:
    names = list(history[0]["mixture"])
    height = 1.8 + 0.2 * min(len(names), _MOST_NAMED)
    figure = Figure(figsize=(10, height), layout="constrained")
    axes, beside = figure.subplots(1, 2, sharey=True)
    edges = [0, *(record["step"] for record in history)]

    def draw(panel: Axes, title: str, values: np.ndarray, **colours: Any) -> QuadMesh:
        panel.set(title=title, xlabel="step", ylim=(len(names), 0), facecolor="lightgrey")
        return panel.pcolormesh(edges, range(len(names) + 1), values.T, **colours)

    shares = by_lesson(history, "mixture") * len(names)
    mesh = draw(axes, "share", shares.clip(0.25), norm=LogNorm(0.25, 4), cmap="RdBu")
    scores = by_lesson(history, f"val_{metric}_by_category")
    if metric == "accuracy":
        coloured = draw(beside, "validation accuracy", scores, vmin=0, vmax=1)
        figure.colorbar(coloured, format=PercentFormatter(1))
    else:
        figure.colorbar(draw(beside, f"validation {metric}", scores))
    if len(names) <= _MOST_NAMED:
        # Users name their own categories, so a name may be long or hold dollar signs.
        labels = [name if len(name) <= 40 else f"{name[:39]}…" for name in names]
        axes.set_yticks(np.arange(len(names)) + 0.5, labels, fontsize=9, parse_math=False)
    else:
        axes.set_ylabel("category, by its number")
    bar = figure.colorbar(
        mesh, ticks=[0.25, 0.5, 1, 2, 4], format=FormatStrFormatter("%g x"), extend="both"
    )
    bar.ax.yaxis.set_minor_formatter(NullFormatter())
    return figure
