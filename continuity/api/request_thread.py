"""Ends the thread that Django keeps for an ASGI request. This uses private names of asgiref."""

from asgiref.sync import SyncToAsync, sync_to_async

from continuity.db.connections import close_before_waiting


async def release() -> None:
    """Call this once the view and the middleware are done. A later sync call gets a new thread."""
    # Middleware may have connected again since the view.
    await sync_to_async(close_before_waiting)(persistent_too=True)
    context = SyncToAsync.thread_sensitive_context.get(None)
    # An executor that the project has given to the context may serve other requests too.
    if context is None or getattr(context, "_executor", None):
        return
    if executor := SyncToAsync.context_to_thread_executor.pop(context, None):
        executor.shutdown(wait=False)
