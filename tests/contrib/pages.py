import re

from tests.support.servers import ROOT


def examples_in(page, section=None):
    text = (ROOT / "docs" / page).read_text()
    if section:
        _, text = text.split(f"\n## {section}\n")
        text = text.partition("\n## ")[0]
    return re.findall(r"```python\n(.*?)```", text, re.S)


def how_to(page):
    return examples_in(page)[0]


def recipe(page, backend, **replacements):
    """The `inbox` and `ask` of a page's first handler. `replacements` override its names."""
    first, *others = examples_in(page)
    exec(first, names := {})
    names.update(backend=backend, **replacements)
    exec(next(each for each in others if "@inbox.handler" in each), names)
    return names["inbox"], names["ask"]
