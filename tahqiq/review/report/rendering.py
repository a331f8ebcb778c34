"""The server and the static report fill the same templates."""

import base64
import re
from collections.abc import Collection, Iterator
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from markupsafe import Markup, escape
from pydantic_core import to_json, to_jsonable_python

from tahqiq.config import Config
from tahqiq.core.clips import Numbering
from tahqiq.core.digests import digest_of
from tahqiq.core.hours import in_words
from tahqiq.core.items import Origin, Split
from tahqiq.labels.decisions import MAX_TEXT_LENGTH
from tahqiq.labels.limits import FRAMES_PER_SECOND
from tahqiq.quran.formulas import ISTIADHA, basmala
from tahqiq.quran.mushaf import Reading, riwaya_of, words_of
from tahqiq.quran.text import SURAS, Passage, ayah_count
from tahqiq.review.report.entries import ayat_of
from tahqiq.review.report.index import RowIndex
from tahqiq.review.report.terms import term
from tahqiq.stages.review_files import FORMAT_VERSION, review_folder
from tahqiq.store import name_of

if TYPE_CHECKING:
    import jinja2

FONT = "assets/Amiri-Regular.ttf"
FONT_FILES = {FONT: "files/Amiri-Regular.ttf", "assets/Amiri-LICENSE.txt": "LICENSE"}


def render(template: str, **values: object) -> str:
    return _environment().get_template(f"{template}.html").render(values)


def render_page(config: Config, index: RowIndex, backend: str, **values: Any) -> str:
    """Renders the whole page. `backend` names the script that finds rows and keeps decisions."""
    overviews = list(index.overviews.values())
    settings = {
        "project": project_key(config),
        "formatVersion": FORMAT_VERSION,
        "folder": review_folder(config.output),
        "decisions": values.pop("decisions", []),
        "mostCharactersASecond": FRAMES_PER_SECOND,
    }
    tags = {tag for view in overviews for tag in (*view.flags, *view.card.rejections)}
    partitions = index.columns["partition"].dictionary.to_pylist()
    return render(
        "page",
        overviews=overviews,
        tags=sorted(tags),
        partitions=sorted(filter(None, partitions)),
        settings=settings,
        imports=_imports(backend),
        is_served=backend == "served",
        **values,
    )


def render_timeline(origin: Origin, index: RowIndex, shown: Collection[int] | None = None) -> str:
    """Renders the recording that a row was cut from. Only the rows in `shown` get links."""
    related = index.with_hashes([origin.sha256 or ""])
    pieces = [piece for piece in related if piece.origin and piece.origin.id == origin.id]
    return render("timeline", pieces=pieces, shown=shown)


def project_key(config: Config) -> str:
    """Tells this output's decisions from others' that the same browser holds."""
    return digest_of(config.output)[:16]


def font_file(name: str) -> bytes:
    return (files("fontpkg_amiri") / FONT_FILES[name]).read_bytes()


def text_script(reading: Reading, numbering: Numbering) -> tuple[str, bytes]:
    """Returns the name and bytes of the text that previews a label.

    It is a script, as a page that is opened from a folder may not fetch data.
    """
    printed = words_of(reading)

    def ayat(sura: int) -> Iterator[str]:
        for aya in range(1, ayah_count(sura, numbering) + 1):
            at = Passage(numbering, sura, aya, aya).positions
            yield " ".join(filter(None, printed[at.start : at.stop]))

    text = {
        "suras": [list(ayat(sura)) for sura in range(1, SURAS + 1)],
        "istiadha": " ".join(word.diacritized for word in ISTIADHA),
        "basmala": " ".join(word.diacritized for word in basmala(reading)),
    }
    return (
        f"assets/{riwaya_of(reading)}-{numbering}.js",
        b"document.currentScript.quran = %b;\n" % to_json(text),
    )


@cache
def _imports(backend: str) -> dict[str, str]:
    """Inlines each script as a module, as a page that is opened from a folder imports no file."""
    urls = {}
    for file in sorted((files(__package__) / "scripts").iterdir(), key=lambda file: file.name):
        source = file.read_bytes() + f"//# sourceURL={file.name}".encode()
        name = file.name.removesuffix(".js")
        urls[name] = f"data:text/javascript;base64,{base64.b64encode(source).decode()}"
    backends = {name: urls.pop(name) for name in ("served", "static")}
    return {**urls, "backend": backends[backend]}


def _link(view: str = "clips", **filters: object) -> str:
    return f"#{view}?{urlencode(filters, safe='/:', quote_via=quote)}"


def _with_code(text: str) -> Markup:
    return Markup(re.sub("`(.+?)`", r"<code>\1</code>", str(escape(text))))


def _clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    return f"{minutes}:{tenths / 10:04.1f}"


@cache
def _environment() -> "jinja2.Environment":
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "ayat": ayat_of,
        "clock": _clock,
        "meaning": lambda tag: term(tag).meaning,
        "doubt": lambda tag: term(tag).doubt.name.lower(),
        "name": name_of,
        "number": "{:,}".format,
        "plain": lambda value: to_jsonable_python(value, exclude_none=True),
        "span": in_words,
        "with_code": _with_code,
    }
    environment.globals |= {
        "font": FONT,
        "link": _link,
        "max_text_length": MAX_TEXT_LENGTH,
        "splits": tuple(Split),
    }
    return environment
