"""HTML in which text stays text: every string is escaped unless `tag` made it."""

import json
from collections.abc import Iterable, Mapping
from html import escape


class Html(str):
    """Markup that is safe to show."""


Content = str | None | Iterable["Content"]


def join(*children: Content) -> Html:
    return Html("".join(_markup(child) for child in children))


def tag(name: str, *children: Content, **attributes: object) -> Html:
    """`name` may carry classes, as in "div.card". An attribute that is None or False is left out."""
    element, *classes = name.split(".")
    attributes = {"class": " ".join(classes) or None, **attributes}
    written = "".join(
        f' {attribute.replace("_", "-")}="{escape(str(value))}"'
        for attribute, value in attributes.items()
        if value is not None and value is not False
    )
    return Html(f"<{element}{written}>" + ("" if element in ("img", "wbr") else f"{join(*children)}</{element}>"))


def link(name: str, *children: Content, to: Mapping[str, object], **attributes: object) -> Html:
    """A button that sets the URL parameters `to`, when shown by `components.clickable`. None removes one."""
    return tag(f"button.{name}", *children, type="button", data_to=json.dumps(to), **attributes)


def _markup(child: Content) -> str:
    if isinstance(child, str):
        return child if isinstance(child, Html) else escape(child)
    return "" if child is None else join(*child)
