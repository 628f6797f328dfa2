"""The report's HTML page: figures, each with its SQL query."""

import base64
import io
import textwrap
from collections.abc import Mapping, Sequence
from importlib import resources
from typing import Any, NamedTuple

import jinja2
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter


class ReportFigure(NamedTuple):
    title: str
    caption: str
    sql: str
    image: str | None = None
    rows: Sequence[Mapping[str, Any]] = ()
    is_wide: bool = False


def create_plot(x_label: str, y_label: str) -> tuple[Figure, Any]:
    figure = Figure(figsize=(5.6, 3.5))
    figure.subplots_adjust(left=0.13, bottom=0.14, right=0.97, top=0.96)
    axes = figure.subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.yaxis.set_major_formatter(
        lambda value, _: EngFormatter(sep="")(value) if abs(value) >= 1e4 else f"{value:g}"
    )
    return figure, axes


def encode_image(figure: Figure) -> str:
    """Return `figure` as a PNG data URL."""
    data = io.BytesIO()
    figure.savefig(data, format="png", dpi=120, metadata={"Software": None})
    return f"data:image/png;base64,{base64.b64encode(data.getvalue()).decode()}"


def escape_math_text(text: str) -> str:
    """Return `text` escaped so that matplotlib does not parse it as mathtext."""
    return text.replace("$", r"\$")


def render_page(sections: Mapping[str, Sequence[ReportFigure]]) -> str:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"format_value": _format_value, "dedent": textwrap.dedent}
    template = resources.files(__package__).joinpath("report.html").read_text()
    return environment.from_string(template).render(sections=sections)


def _format_value(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or "\N{EN DASH}"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
