import math

from tests.faults.recording import DONE, UNKNOWN, Log, Reader
from tests.support.concurrency import in_background


def test_a_call_is_unknown_until_its_end_is_logged(tmp_path):
    log, reader = Log(tmp_path, "worker"), Reader(tmp_path)
    begun = log.begin("acquire", "支援:一", {"ttl": 1})
    [call] = reader.catch_up()
    assert (call.outcome, call.end, reader.ended) == (UNKNOWN, math.inf, [])

    returned = log.end(begun, outcome=DONE, result=7)
    assert reader.catch_up() == reader.ended == [call]
    assert vars(call) == vars(returned)
    assert call.start < call.end < math.inf


def test_a_line_that_was_cut_short_is_left_for_later(tmp_path):
    log, reader, path = Log(tmp_path, "worker"), Reader(tmp_path), tmp_path / "worker.jsonl"
    log.end(log.begin("acquire", "a", {}), outcome=DONE)
    whole = path.read_bytes()
    path.write_bytes(whole[:-5])
    assert [call.outcome for call in reader.catch_up()] == [UNKNOWN]
    path.write_bytes(whole)
    assert [call.outcome for call in reader.catch_up()] == [DONE]


def test_lines_that_grow_while_they_are_read_come_whole(tmp_path):
    def write_byte_by_byte():
        with (tmp_path / "growing/worker.jsonl").open("wb", buffering=0) as file:
            for byte in (tmp_path / "worker.jsonl").read_bytes():
                file.write(bytes([byte]))

    log, reader = Log(tmp_path, "worker"), Reader(tmp_path / "growing")
    reader.directory.mkdir()
    for number in range(300):
        log.end(log.begin("acquire", "a", {}), outcome=DONE, result=number)
    with in_background(write_byte_by_byte) as writing:
        while not writing.done():
            reader.catch_up()
    assert [call.result for call in reader.catch_up()] == list(range(300))
