"""Escapes and shortens text for logs, so that users' input cannot forge lines or fill a disk."""

from traceback import TracebackException

# In characters.
LONGEST_LINE = 2000
LONGEST_TRACEBACK = 30_000


def line(text: str) -> str:
    """Escapes what is not printable, and leaves out the middle of a long text."""
    escapes = {ord(each): repr(each)[1:-1] for each in set(text) if not each.isprintable()}
    if len(text := text.translate(escapes)) <= LONGEST_LINE:
        return text
    half = LONGEST_LINE // 2
    return f"{text[:half]}{_gap(len(text) - 2 * half)}{text[-half:]}"


def traceback(error: TracebackException) -> str:
    """The traceback as Python prints it, but with one line for each message. Mutates `error`."""
    unvisited = [error]
    while unvisited:
        _flatten(each := unvisited.pop())
        unvisited += filter(None, [each.__cause__, each.__context__, *(each.exceptions or ())])
    if len(text := "".join(error.format())) <= LONGEST_TRACEBACK:
        return text
    # Cut between lines, so that no line begins inside a message.
    half = LONGEST_TRACEBACK // 2
    start, end = text[:half].rpartition("\n")[0], text[-half:].partition("\n")[2]
    return f"{start}\n{_gap(len(text) - len(start) - len(end))}\n{end}"


def _flatten(error: TracebackException) -> None:
    with_notes = list(error.format_exception_only())
    error.__notes__ = None
    parts = list(error.format_exception_only())
    if notes := "".join(with_notes[len(parts) :]):
        parts.append(f"  Notes: {notes}")
    lines = [line(each.removesuffix("\n")) + "\n" for each in parts]
    vars(error)["format_exception_only"] = lambda **_options: lines
    # Template engines name their frames after the template.
    for frame in error.stack:
        frame.filename, frame.name = line(frame.filename), line(frame.name)


def _gap(length: int) -> str:
    return f"[... {length:,} characters left out ...]"
