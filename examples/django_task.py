"""A task in a Django process. The project's own row and the agent's memory commit together.

python manage.py shell -c "from examples.django_task import open_case; print(open_case())"
"""

import json
from collections.abc import Callable

from django.contrib.auth.models import Group

from continuity.store import ContinuityStore

IDENTITY = "example:cases"


def think(opened: list[str]) -> str:
    """Stands in for a slow call to a model."""
    return f"case {len(opened) + 1}"


def open_case(choose_name: Callable[[list[str]], str] = think) -> str:
    store = ContinuityStore()
    with store.hold(IDENTITY, wait=10) as agent:
        opened = json.loads(agent.load() or "[]")
        # Before fenced(), which blocks renewal for as long as it lasts.
        name = choose_name(opened)
        with store.fenced(IDENTITY, fencing_token=agent.fencing_token) as alias:
            # Any model of yours in the store's database will do.
            Group.objects.using(alias).create(name=name)
            agent.save(json.dumps([*opened, name]).encode())
        return name
