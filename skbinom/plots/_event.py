"""The corner of a plot that says which outcome it is about."""

from typing import Any

from ._display import text


def name_event(ax: Any, title: Any) -> None:
    """``title`` is the name of an axis of an analysis's table, such as ``Event: yes``."""
    if title is not None:
        ax.set_title(text(title), loc="right", fontsize="small")
