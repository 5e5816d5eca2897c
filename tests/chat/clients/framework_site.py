"""Each framework's chat under its name. A first attempt hangs in the reply to a tool's result."""

import asyncio
from collections import Counter

from django.urls import include, path

from continuity.contrib.chat import chat_urls
from continuity.inbox import Inbox, current_turn
from continuity.store import ContinuityStore
from tests.chat.frameworks import BUILDERS, Clerk, Framework


class HangingClerk(Clerk):
    reached = Counter()

    async def reach(self, point):
        self.reached[(turn := current_turn()).identity] += 1
        # Two tokens, two points in the tool, and one more token have come before.
        if turn.message.attempts == 1 and self.reached[turn.identity] == 6:
            await asyncio.Event().wait()


def mounted(name):
    framework = Framework(name, store, HangingClerk(needs_approval=True))
    inbox.handler(framework.identity(""), ttl=10)(framework.handle)
    routes = chat_urls(
        inbox, identity=lambda _, id_: framework.identity(id_), history=framework.history
    )
    return path(f"{name}/chat/", include(routes))


inbox = Inbox(store := ContinuityStore())
urlpatterns = [mounted(name) for name in BUILDERS]
