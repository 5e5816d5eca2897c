"""An async worker that runs several agents at once. Two tasks compete for each, and take turns.

CONTINUITY_URL=http://127.0.0.1:8000/api/continuity/ CONTINUITY_TOKEN=... \\
    python -m examples.async_worker
"""

import asyncio
import json
import os

from continuity.client import ContinuityClient

AGENTS = ["example:billing", "example:triage"]


async def ask_the_model(history: list[str]) -> str:
    await asyncio.sleep(0.05)
    return f"answer {len(history) + 1}"


async def take_turn(client: ContinuityClient, identity: str) -> None:
    async with client.hold(identity, wait=30) as agent:
        history = json.loads(await agent.aload() or "[]")
        history.append(await ask_the_model(history))
        await agent.asave(json.dumps(history).encode())
        print(f"{identity}: {history[-1]}")


async def main() -> None:
    with ContinuityClient(os.environ["CONTINUITY_URL"], os.environ["CONTINUITY_TOKEN"]) as client:
        async with asyncio.TaskGroup() as tasks:
            for identity in AGENTS * 2:
                tasks.create_task(take_turn(client, identity))


if __name__ == "__main__":
    asyncio.run(main())
