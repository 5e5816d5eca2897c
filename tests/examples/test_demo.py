import json

import pytest

from examples.takeover.transcript import Conversation, TranscriptError, read_first
from tests.support.servers import run_python

pytestmark = pytest.mark.only_on("sqlite")

MESSAGES = [{"role": "user", "content": "é\u2028\x1b[2J"}, {"role": "assistant", "content": None}]
LINE = json.dumps({"id": "short", "messages": MESSAGES}, ensure_ascii=False)


@pytest.mark.slow
def test_the_demo_replays_a_given_transcript_and_prints_it_as_text(tmp_path):
    (tmp_path / "given.jsonl").write_text(LINE, encoding="utf-8")
    printed = run_python("-m", "examples.takeover", tmp_path / "given.jsonl").stdout
    assert "ok: B resumed exactly after turn 1\n" in printed
    assert "A was refused: Token 1 is stale" in printed
    assert "\x1b" not in printed


@pytest.mark.slow
def test_the_demo_fails_on_a_store_that_lets_the_old_worker_write(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import continuity.holding.agent\n"
        "real = continuity.holding.agent.Agent.save\n"
        "def save(agent, data):\n"
        "    return real(agent, data) if not agent.lost.is_set() else agent.record\n"
        "continuity.holding.agent.Agent.save = save\n"
    )
    done = run_python("-m", "examples.takeover", check=False, PYTHONPATH=f"{tmp_path}:.")
    assert done.returncode == 1
    assert "expected the worker to report Refused" in done.stderr


@pytest.mark.slow
def test_the_support_demo_fails_if_a_reader_keeps_a_dead_workers_words(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "from continuity.contrib.chat.translator import Translator\n"
        "real = Translator.encode\n"
        "Translator.encode = lambda self, c: () if c.kind == 'reset' else real(self, c)\n"
    )
    done = run_python("-m", "examples.support.demo", check=False, PYTHONPATH=f"{tmp_path}:.")
    assert "ok: the words came before their turn committed\n" in done.stdout
    assert done.returncode == 1
    assert "not true that the page was told to drop B's words" in done.stderr


@pytest.mark.parametrize("text", [f"\ufeff{LINE}\r\n", f"\n  \n{LINE}\n{{", f"{LINE}\r{LINE}"])
def test_a_transcript_reads_the_same_however_it_was_saved(tmp_path, text):
    (tmp_path / "file").write_bytes(text.encode())
    assert read_first(tmp_path / "file") == Conversation("short", MESSAGES)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "has no conversation"),
        (LINE.encode("utf-16"), "not UTF-8"),
        (b'\n{"messages": [', "line 2: not a whole JSON object"),
        (b'{"messages": ["hi", "ho"]}', '"messages" is a list of objects'),
        (b'{"messages": [{}]}', "at least two messages"),
    ],
)
def test_a_bad_transcript_is_refused_with_its_cause(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "file").write_bytes(content)
    with pytest.raises(TranscriptError, match=cause):
        read_first(tmp_path / "file")
