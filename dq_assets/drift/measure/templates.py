"""The Jinja in a monitor's SQL."""

from dq_assets.errors import DqError

_FILTERS = ("lower", "upper", "trim", "replace", "join", "default")


def render(text: str, names: dict[str, str]) -> str:
    if not _has_jinja(text):
        return text
    from jinja2 import StrictUndefined, TemplateError
    from jinja2.sandbox import SandboxedEnvironment

    try:
        return SandboxedEnvironment(undefined=StrictUndefined).from_string(text).render(names)
    except (TemplateError, ArithmeticError, TypeError) as error:
        raise _unfilled(error) from None


def check_repeatable(text: str) -> None:
    """Raises unless it renders the same each time, so that the SQL that is checked is the SQL that will run."""
    if not _has_jinja(text):
        return
    from jinja2 import Environment, TemplateError, nodes

    plain = (nodes.Output, nodes.Literal, nodes.Name, nodes.If, nodes.For, nodes.Assign, nodes.CondExpr, nodes.Concat)
    tests = (nodes.Compare, nodes.Operand, nodes.And, nodes.Or, nodes.Not)
    try:
        template = Environment().parse(text)
    except TemplateError as error:
        raise _unfilled(error) from None
    for node in template.find_all(nodes.Node):
        of_loop = isinstance(node, nodes.Getattr) and node.attr in ("first", "last")
        is_allowed_filter = isinstance(node, nodes.Filter) and node.name in _FILTERS
        if not (isinstance(node, plain + tests) or of_loop or is_allowed_filter):
            raise DqError(
                f"Jinja that is sent here can use only names, `if`, `for`, `set` and the filters {', '.join(_FILTERS)}."
            )


def _has_jinja(text: str) -> bool:
    return "{{" in text or "{%" in text


def _unfilled(error: Exception) -> DqError:
    return DqError(f"The Jinja cannot be filled in: {error}. It knows `column` and `date`.")
