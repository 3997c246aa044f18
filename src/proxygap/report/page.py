"""The report as one HTML page that needs no network and no scripts."""

from functools import cache
from html import escape

from jinja2 import Environment, PackageLoader, StrictUndefined

from proxygap.report.chart import lay_out, points
from proxygap.report.escapes import printable
from proxygap.report.figures import figure, interval, quantity, tick
from proxygap.report.forest import fit_axis, marks
from proxygap.report.highlight import compare
from proxygap.report.outline import arms, by_measure, by_subject, has_remedy, outline, split_command
from proxygap.report.record import Report


def render(report: Report) -> str:
    """The whole page."""
    return _page(report, address="")


def embed(report: Report) -> str:
    """The page in a frame, so that its styles and a notebook's leave each other alone."""
    # Without the address, a link to "#section" would load the notebook into the frame.
    page = escape(_page(report, address="about:srcdoc"))
    style = f"width:100%;height:{720 if report.sections or report.charts else 420}px;border:0;resize:vertical"
    return f'<iframe title="proxygap report" sandbox="" style="{style}" srcdoc="{page}"></iframe>'


def _page(report: Report, address: str) -> str:
    rows, loose = outline(report)
    axis = fit_axis(rows, report.tolerance)
    off_scale = any(axis.beyond(value) for row in rows for value in marks(row))
    template = _templates().get_template("page.html")
    return template.render(
        report=report,
        subjects=by_subject(rows),
        arms=arms(rows),
        loose=loose,
        measures=by_measure(loose),
        axis=axis,
        off_scale=off_scale,
        address=address,
    )


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("proxygap.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(figure=figure, interval=interval, quantity=quantity, tick=tick)
    environment.globals.update(compare=compare, lay_out=lay_out, points=points)
    environment.globals.update(has_remedy=has_remedy, split_command=split_command)
    return environment


def _visible(value: object) -> object:
    """Runs on everything a template prints, so no field can be forgotten. Macros' output has had it."""
    return printable(value) if isinstance(value, str) and not hasattr(value, "__html__") else value
