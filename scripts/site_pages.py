"""A MkDocs hook that adds the pages which live outside docs/: the README, notebooks and so on.

Links are written as paths in the repository, so that they also work there. This hook turns them
into paths in the site. Notebooks are shown with their stored outputs, and are never run.
"""

import base64
import json
import posixpath
import re
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[1]
PAGES = {
    "README.md": "index.md",
    "CHANGELOG.md": "changelog.md",
    "CONTRIBUTING.md": "contributing.md",
    "LICENSE": "licence.md",
    "nf_timexer/datasets/bikes.md": "sample-data.md",
    "notebooks": "notebooks/index.md",
}
CODE_OR_LINK = re.compile(r"```.*?```|(?<=\]\()(?!\w+:)(?P<target>[^)#\s]+)", re.DOTALL)


def notebooks() -> dict[str, str]:
    paths = sorted(ROOT.glob("notebooks/*.ipynb"))
    return {f"notebooks/{path.name}": f"notebooks/{path.stem}.md" for path in paths}


def on_config(config: MkDocsConfig) -> None:
    section = next(entry for entry in config.nav if "Notebooks" in entry)
    section["Notebooks"] = [{"Overview": PAGES["notebooks"]}, *notebooks().values()]


def on_files(files: Files, config: MkDocsConfig) -> None:
    contents: dict[str, str | bytes] = {
        page: (ROOT / path).read_text("utf-8")
        for path, page in PAGES.items()
        if path != "notebooks"
    }
    contents["licence.md"] = f"# Licence\n\n{fenced(contents['licence.md'], 'text')}"
    index = (
        "# Notebooks\n\nThese worked examples are shown with their stored outputs. To run one, "
        "open it from the `notebooks` folder of a clone.\n\n"
    )
    for path, page in notebooks().items():
        text, pictures = as_markdown(ROOT / path)
        contents |= {page: text, **{f"notebooks/{name}": png for name, png in pictures.items()}}
        index += f"- [{re.search(r'# (.*)', text)[1]}]({Path(path).name})\n"
    for path, content in {**contents, PAGES["notebooks"]: index}.items():
        files.append(File.generated(config, path, content=content))


def on_page_markdown(markdown: str, page: Page, **_: Any) -> str:
    in_site, own = PAGES | notebooks(), page.file.src_uri
    source = next((path for path in in_site if in_site[path] == own), f"docs/{own}")
    folder = source if (ROOT / source).is_dir() else posixpath.dirname(source)

    def relinked(found: re.Match[str]) -> str:
        if not found["target"]:
            return found[0]
        path = posixpath.normpath(posixpath.join(folder, found["target"]))
        path = in_site.get(path, path.removeprefix("docs/"))
        return posixpath.relpath(path, posixpath.dirname(own) or ".")

    return CODE_OR_LINK.sub(relinked, markdown)


def as_markdown(notebook: Path) -> tuple[str, dict[str, bytes]]:
    """A notebook's page, and the pictures that it shows."""
    parts, pictures = [], {}
    for cell in json.loads(notebook.read_text("utf-8"))["cells"]:
        source = "".join(cell["source"])
        parts.append(fenced(source, "python") if cell["cell_type"] == "code" else source)
        for output in cell.get("outputs", []):
            data = {kind: "".join(lines) for kind, lines in output.get("data", {}).items()}
            if "image/png" in data:
                name = f"{notebook.stem}-{len(pictures) + 1}.png"
                pictures[name] = base64.b64decode(data["image/png"])
                parts.append(f"![The plot that the code above draws]({name})")
            elif table := re.search(r"<table[^>]*>(.*</table>)", data.get("text/html", ""), re.S):
                parts.append(f"<table>{table[1]}")
            elif text := data.get("text/plain", "".join(output.get("text", ""))).strip("\n"):
                last_states = (line.rpartition("\r")[2] for line in text.split("\n"))  # of bars
                parts.append(fenced("\n".join(last_states), 'text title="Output"'))
    return "\n\n".join(parts), pictures


def fenced(text: str, kind: str) -> str:
    return f"```{kind}\n{text}\n```"
