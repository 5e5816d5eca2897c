"""Brings the README, the changelog, and the files that pages link to outside docs/, into the site.

Links are written for a git host. Here each such file becomes a page, and the links are pointed at
it. A link to a missing file is pointed at a missing page, which fails the strict build.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.structure.files import File, InclusionLevel

ROOT = Path(__file__).resolve().parent.parent
PAGES_AT_THE_ROOT = {"README.md": "overview.md", "CHANGELOG.md": "changelog.md"}
# The path of a relative link, without its anchor.
LINK = re.compile(r"(?<=\]\()(?![a-z]+:|/)[^)#\s]+")
LANGUAGES = {".cnf": "ini", ".conf": "ini", "nginx.conf": "nginx"}


def on_files(files, config):
    for path, uri in PAGES_AT_THE_ROOT.items():
        files.append(File.generated(config, uri, content=(ROOT / path).read_text(encoding="utf-8")))
    linked = {
        target(page, link)
        for page in files.documentation_pages()
        for link in LINK.findall(page.content_string)
    }
    for path in sorted(linked):
        uri = site_uri(path)
        if uri.startswith("source/") and (ROOT / path).is_file():
            unlisted = InclusionLevel.NOT_IN_NAV
            files.append(File.generated(config, uri, content=listing(path), inclusion=unlisted))


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri.startswith("source/"):
        return markdown
    here = posixpath.dirname(page.file.src_uri) or "."
    return LINK.sub(
        lambda link: posixpath.relpath(site_uri(target(page.file, link[0])), here), markdown
    )


def target(page, link):
    """Where a link leads, from the root of the repository."""
    at_the_root = {uri: path for path, uri in PAGES_AT_THE_ROOT.items()}
    source = at_the_root.get(page.src_uri, f"docs/{page.src_uri}")
    return posixpath.normpath(posixpath.join(posixpath.dirname(source), link))


def site_uri(path):
    if path in PAGES_AT_THE_ROOT:
        return PAGES_AT_THE_ROOT[path]
    if path.startswith("docs/"):
        return path.removeprefix("docs/")
    # MkDocs leaves out whatever has a name that begins with a dot.
    return f"source/{path}.md".replace("/.", "/")


def listing(path):
    file = ROOT / path
    language = LANGUAGES.get(file.name) or LANGUAGES.get(file.suffix, file.suffix[1:])
    text = file.read_text(encoding="utf-8").rstrip()
    return f"# `{path}`\n\n````{language}\n{text}\n````\n"
