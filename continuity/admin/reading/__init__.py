"""The pages that show stored content. An adapter with tables of its own registers its pages."""

from collections.abc import Callable, Mapping

from continuity.admin.identity_page import IdentityPage
from continuity.admin.pages import SEE_CONTENT
from continuity.admin.reading import versions

Links = list[tuple[str, str]]
"""The label and the URL of each link."""

PAGES: dict[str, type[IdentityPage]] = {
    "version": versions.PreviewPage,
    "download": versions.DownloadPage,
    "compare": versions.ComparePage,
}
_link_finders: list[Callable[[IdentityPage], Links]] = [versions.links]


def register(
    pages: Mapping[str, type[IdentityPage]], find_links: Callable[[IdentityPage], Links]
) -> None:
    """Call this from an app's `admin` module, which Django imports before it reads the URLs."""
    PAGES.update(pages)
    _link_finders.append(find_links)


def links(page: IdentityPage) -> Links:
    """Links to the identity's stored content, or none if the user may not see content."""
    return [link for find in _link_finders for link in find(page)] if page.may(SEE_CONTENT) else []
