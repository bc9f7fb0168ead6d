"""Links in Markdown files, and the pages that source files name, lead somewhere."""

import re
import subprocess
from collections import Counter

from tests.e2e.harness import ROOT, write_tree

FENCED = re.compile(r"^ *```.*?^ *```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!\w+:)([^)\s]+)")
PAGE = re.compile(r"(?<![\w/])docs/[\w/-]+\.md(?:#[\w-]+)?")


def tracked():
    listing = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True)
    return [ROOT / name for name in listing.split("\0") if (ROOT / name).is_file()]


def prose(page):
    return FENCED.sub("", page.read_text())


def anchors(page):
    """Return the anchors that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    slugs = Counter(re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings)
    return {f"{slug}-{n}" if n else slug for slug, count in slugs.items() for n in range(count)}


def exists(target, anchor):
    return target.exists() and (not anchor or anchor in anchors(target))


def broken_links(page):
    broken = []
    for link in LINK.findall(re.sub(r"`[^`\n]*`", "", prose(page))):
        path, _, anchor = link.partition("#")
        if not exists(page.parent / path if path else page, anchor):
            broken.append(link)
    return broken


def test_every_link_resolves():
    pages = [path for path in tracked() if path.suffix == ".md"]
    assert ROOT / "README.md" in pages
    broken = [f"{page}: {link}" for page in pages for link in broken_links(page)]
    assert not broken, "\n".join(broken)


def test_every_page_that_a_file_names_exists():
    mentions = [
        (path.relative_to(ROOT), *mention.partition("#")[::2])
        for path in tracked()
        for mention in PAGE.findall(path.read_text(errors="replace"))
    ]
    assert any(path.suffix == ".py" for path, _, _ in mentions)
    missing = [
        f"{path}: {page} {anchor}"
        for path, page, anchor in mentions
        if not exists(ROOT / page, anchor)
    ]
    assert not missing, "\n".join(missing)


def test_missing_pages_and_headings_are_found(tmp_path):
    files = {
        "a.md": """
            # Top
            [1](#top) [2](b.md#a-hosts-cache) [3](https://example.org/c.md) `calls[4](c.md)`
            [5](#bottom) [`6`](c.md) [7](b.md#comment)
            """,
        "b.md": "## A host's `cache`\n```sh\n# comment\n```\n",
    }
    write_tree(tmp_path, files)
    assert broken_links(tmp_path / "a.md") == ["#bottom", "c.md", "b.md#comment"]
