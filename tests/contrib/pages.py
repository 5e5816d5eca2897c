import re

from tests.support.servers import ROOT


def examples_in(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


def how_to(page):
    return examples_in(page)[0]
