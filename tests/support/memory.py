import tracemalloc


def measured(send, *arguments, **options):
    """The reply, and the most memory that was in use for it, the test client's copy included."""
    tracemalloc.start()
    try:
        return send(*arguments, **options), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
