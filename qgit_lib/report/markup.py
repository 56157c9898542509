"""The templates that the report's pages and the notebooks' outputs are written with."""

import html
import re
from math import isnan
from pathlib import Path

import jinja2
from markupsafe import Markup

from qgit_lib.report.papers import anchor, subject, title


def render(template: str, **values: object) -> str:
    """Fill in a file of `templates/`. A value is escaped unless the template marks it as safe."""
    return _TEMPLATES.get_template(template).render(values)


def typeset_figure(value: float, form: str = ".2f") -> str:
    """A figure with a true minus sign, and with no sign on a zero that was rounded from below."""
    return "n/a" if isnan(value) else format(value, re.sub(r"^\+?", r"\g<0>z", form)).replace("-", "−")


def _source(template: str) -> str:
    text = (Path(__file__).with_name("templates") / template).read_text("utf-8")
    if template.startswith("inline/"):  # laid out for reading, but a line break there would show as a space
        return re.sub(r"\n *", "", text)
    return text


def _escaped(value: object) -> Markup:
    """Jinja spells a quote differently from `html.escape`, whose spelling the stored notebooks have."""
    return value if isinstance(value, Markup) else Markup(html.escape(str(value)))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.FunctionLoader(_source),
    autoescape=True,
    finalize=_escaped,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals |= {"anchor": anchor, "subject": subject, "title": title}
