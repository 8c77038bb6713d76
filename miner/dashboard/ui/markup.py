"""HTML in which text stays text: every string is escaped unless `tag` made it."""

import json
from collections.abc import Iterable, Mapping

from markupsafe import Markup, escape

Html = Markup
Content = str | None | Iterable["Content"]
_VOID_ELEMENTS = ("img", "input", "wbr")


def join(*children: Content) -> Html:
    return Html().join(child if isinstance(child, str) else join(*child) for child in children if child is not None)


def tag(selector: str, /, *children: Content, **attributes: object) -> Html:
    """`selector` is an element with any classes, as in "div.card". An attribute that is None or False is left out."""
    element, *classes = selector.split(".")
    attributes = {"class": " ".join(classes) or None, **attributes}
    written = "".join(
        f' {attribute.replace("_", "-")}="{escape(str(value))}"'
        for attribute, value in attributes.items()
        if value is not None and value is not False
    )
    return Html(f"<{element}{written}>" + ("" if element in _VOID_ELEMENTS else f"{join(*children)}</{element}>"))


def link(classes: str, *children: Content, to: Mapping[str, object], disabled: bool = False, **more: object) -> Html:
    """A link to this page with the URL parameters `to`, for `components.clickable`. None removes a parameter."""
    if disabled:
        return tag(f"a.{classes}", *children, role="link", aria_disabled="true", **more)
    changes = {name: as_parameter(value) for name, value in to.items()}
    return tag(f"a.{classes}", *children, data_to=json.dumps(changes), **more)


def action(classes: str, *children: Content, value: str, **attributes: object) -> Html:
    """A button for `actions.buttons`, which hands its `value` to the action."""
    return tag(f"button.{classes}", *children, type="button", value=value, data_action="", **attributes)


def as_parameter(value: object) -> str:
    """A value as the URL holds it: a tuple is joined by dashes, and None is empty."""
    return "-".join(map(str, value)) if isinstance(value, tuple | list) else "" if value is None else str(value)
