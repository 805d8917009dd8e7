"""`python -m docs.manual`: builds the manual into `build/site`, with search and the references."""

import io
import logging
import re
import shutil
from pathlib import Path
from typing import Any

import griffe
from mkdocs.commands.build import build
from mkdocs.config import load_config
from pymdownx.slugs import slugify

from training.common.overrides import accepted, meanings
from training.settings import SetSettings, Settings, SpriteSettings

ROOT = Path(__file__).parent.parent
SOURCE, SITE = ROOT / "build/manual", ROOT / "build/site"

#: Each gets a page with the docstrings of the names in its `__all__`.
MODULES = (
    *(f"keras_relational.{x}" for x in ("layers", "models", "teacher", "optimizers", "analysis")),
    *("serving", "serving.formats"),
    *(f"training.{x}" for x in ("data", "families", "curricula", "export")),
)
SETTINGS = {"Puzzles": Settings, "Sets": SetSettings, "Sprites": SpriteSettings}
DOCSTRINGS = {
    "extensions": ["docs.manual:FenceExamples"],
    "show_source": False,
    "show_bases": False,
    "show_root_toc_entry": False,
    "merge_init_into_class": True,
    "separate_signature": True,
    "docstring_section_style": "list",
    "docstring_options": {"warnings": False},
}


class FenceExamples(griffe.Extension):
    """Marks a docstring's `>>>` paragraphs as code, which Markdown would take for quotations."""

    def on_instance(self, *, obj: griffe.Object, **_: Any) -> None:
        if text := obj.docstring:
            text.value = re.sub(r"(?m)^>>> .*(\n.+)*", r"```pycon\n\g<0>\n```", text.value)


def settings_page() -> str:
    lines = [
        "# Settings",
        "",
        "The keys of `--set KEY=VALUE`. A model's recipe may bring other defaults.",
    ]
    for title, kind in SETTINGS.items():
        lines += ["", f"## {title}", "", "| key | default | accepts | meaning |", "|---" * 4 + "|"]
        for key, meaning in meanings(kind).items():
            default = getattr(kind(), key)
            shown = "unset" if default in (None, "") else f"`{default}`"
            lines.append(f"| `{key}` | {shown} | {accepted(kind, key) or 'text'} | {meaning} |")
    return "\n".join(lines) + "\n"


def gather() -> None:
    """Lays the pages out as in the repository, so that their links hold."""
    shutil.rmtree(SOURCE, ignore_errors=True)
    shutil.copytree(ROOT / "docs", SOURCE / "docs", ignore=shutil.ignore_patterns("*.py", "__*"))
    for page in ROOT.glob("*.md"):
        shutil.copy(page, SOURCE)
    (SOURCE / "tables.css").write_text(".md-typeset td code { word-break: normal }")
    (SOURCE / "reference").mkdir()
    (SOURCE / "reference/settings.md").write_text(settings_page(), encoding="utf-8")
    for module in MODULES:
        (SOURCE / f"reference/{module}.md").write_text(f"# {module}\n\n::: {module}\n")


def navigation() -> list[Any]:
    """Follows the README's table of pages."""
    table = (ROOT / "README.md").read_text(encoding="utf-8").partition("## Manual")[2]
    left = [page.relative_to(ROOT).as_posix() for page in sorted(ROOT.glob("docs/*.md"))]
    sections: list[Any] = [{"Home": "README.md"}]
    for topic, links in re.findall(r"^\| (.+?) \|(.+)", table, re.MULTILINE):
        if pages := [x for x in dict.fromkeys(re.findall(r"\]\(([^)#]+)\)", links)) if x in left]:
            sections.append({topic: pages})
            left = [page for page in left if page not in pages]
    references = [f"reference/{name}.md" for name in ("settings", *MODULES)]
    beside = sorted({page.name for page in ROOT.glob("*.md")} - {"README.md"})
    return [*sections, *left, {"Reference": references}, *beside]


def main() -> None:
    logging.basicConfig(format="%(message)s")
    gather()
    config = load_config(
        io.StringIO("site_name: keras-relational"),
        docs_dir=str(SOURCE),
        site_dir=str(SITE),
        nav=navigation(),
        extra_css=["tables.css"],
        strict=True,
        use_directory_urls=False,
        validation={"anchors": "warn"},
        # With no web font, a page asks no other host for anything.
        theme={
            "name": "material",
            "font": False,
            "features": ["navigation.sections", "content.code.copy"],
        },
        plugins=[
            "search",
            {
                "mkdocstrings": {
                    "handlers": {"python": {"paths": [str(ROOT)], "options": DOCSTRINGS}}
                }
            },
        ],
        markdown_extensions=[
            "pymdownx.superfences",
            {"toc": {"slugify": slugify(case="lower"), "permalink": True}},
        ],
    )
    build(config)
    print(f"Wrote {SITE}. To read it: python -m http.server --bind 127.0.0.1 --directory {SITE}")


if __name__ == "__main__":
    main()
