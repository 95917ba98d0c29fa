"""One self-contained HTML page, with no script and no outside link."""

from dataclasses import dataclass, field
from functools import cache

from jinja2 import Environment, PackageLoader, Template
from markupsafe import Markup

from sqdl.reports.tables import Table, percent, points


@dataclass
class Section:
    title: str
    text: str = ""
    legend: dict[str, str] = field(default_factory=dict)  # colour by class
    figures: list[tuple[str, Markup]] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)


def render(title: str, notes: list[str], sections: list[Section]) -> str:
    return template("page.html").render(title=title, notes=notes, sections=sections)


@cache
def template(name: str) -> Template:
    loader = PackageLoader("sqdl.reports")
    environment = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"percent": percent, "points": points}
    return environment.get_template(name)
