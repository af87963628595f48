"""Render the HTML and SVG fragments in ``templates/``."""

import jinja2

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("td0lib.publish.site"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}


def render_fragment(template_name: str, **context: object) -> str:
    """Render an HTML template.

    Parameters
    ----------
    template_name : str
        A file name in this package's ``templates`` directory.
    **context
        The template's variables, all of which are HTML-escaped.
    """
    return _TEMPLATES.get_template(template_name).render(context)
