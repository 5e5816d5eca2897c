"""A thread's checkpoints in the admin. Nothing here needs or imports LangGraph."""

from continuity.admin import reading
from continuity.contrib.langgraph.admin import pages

reading.register(
    {"checkpoints": pages.CheckpointList, "checkpoint": pages.CheckpointPage}, pages.links
)
