"""The viewer, its styles and a run's results as one HTML file."""

import base64
import hashlib
import re
from collections.abc import Sequence
from typing import Any

import jinja2

from vocaps import __version__
from vocaps.viewer import STATIC

_STYLES = ("base.css", "emotions.css", "screens.css")
_IMPORT = re.compile(r'^import (\{[\w, ]+\}) from "\./([\w.]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:const|function|class) (\w+))", re.MULTILINE)


def render(labels: Sequence[str], recordings: Sequence[dict[str, Any]], model: str, about_sound: str) -> bytes:
    style, script = "".join((STATIC / name).read_text("utf-8") for name in _STYLES), _bundle("report.js")
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("vocaps.viewer", "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    pages.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    page = pages.get_template("report.html").render(
        version=__version__,
        policy=(
            f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; "
            "img-src data:; media-src blob:; base-uri 'none'; form-action 'none'"
        ),
        title=recordings[0]["file"] if len(recordings) == 1 else f"{len(recordings)} recordings",
        style=style,
        script=script,
        model=model,
        about_sound=about_sound,
        results={"labels": list(labels), "recordings": recordings},
    )
    # A file name that is not UTF-8 holds surrogates, and their escapes are JSON's too.
    return page.encode(errors="backslashreplace")


def _bundle(entry: str) -> str:
    """A module and those that it imports as one script, each in a scope of its own. One file can import no others."""
    scopes: dict[str, str] = {}

    def add(name: str) -> None:
        source = (STATIC / name).read_text("utf-8")
        for _, imported in _IMPORT.findall(source):
            if imported not in scopes:
                add(imported)
        body = _EXPORT.sub(r"\1", _IMPORT.sub(r'const \1 = modules["\2"];', source))
        exports = ", ".join(exported for _, exported in _EXPORT.findall(source))
        scopes[name] = f'{{\n{body}modules["{name}"] = {{ {exports} }};\n}}\n'

    add(entry)
    return "const modules = {};\n" + "".join(scopes.values())


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
