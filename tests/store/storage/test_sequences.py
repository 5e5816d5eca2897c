"""Any sequence of saves, prunes, rotations, exports and imports gives back the exact bytes."""

import itertools
import math

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.calls import save
from tests.support.stored import KEY, OTHER_KEY, base_parts, contents, loadable, noise, run, wipe

pytestmark = [pytest.mark.by_database, pytest.mark.slow]

# Start, length and the new text of an edit to the last version.
edits = st.tuples(
    st.integers(0, 900),
    st.sampled_from([0, 5, 2000]),
    st.builds(noise, st.sampled_from([0, 3, 400]), st.integers(0, 9)) | st.just(b"again " * 70),
)
steps = st.one_of(
    st.tuples(st.just("save"), st.lists(edits, min_size=1, max_size=5)),
    st.tuples(st.just("keep"), st.sampled_from([None, 0, 1, 3])),
    st.tuples(st.just("bases"), st.booleans()),
    st.tuples(st.just("prune"), st.integers(0, 4)),
    st.tuples(st.just("keys"), st.permutations([KEY, OTHER_KEY])),
    st.tuples(st.just("rotate"), st.permutations([KEY, OTHER_KEY])),
    st.tuples(st.just("move"), st.none()),
)


@pytest.mark.parametrize("on_bases", [False, True], ids=["whole", "on bases"])
def test_any_sequence_of_operations_gives_back_the_exact_bytes(
    store, configure, tmp_path, monkeypatch, on_bases
):
    if on_bases:
        monkeypatch.setattr("continuity.protocol.deltas.SHORTEST_COPY", 16)
    # Small parts, so that most versions have several.
    monkeypatch.setattr("continuity.store.storage.codec.PART_SIZE", 256)
    monkeypatch.setattr("continuity.store.storage.codec.REACH", 128)
    paths = (tmp_path / str(n) for n in itertools.count())

    def save_after(edits, saved):
        for start, length, new in edits:
            last = saved[len(saved)]
            saved[len(saved) + 1] = last[:start] + new + last[start + length :]
            save(store, len(saved), data=saved[len(saved)])

    def use_bases(is_on):
        smallest = 512 if on_bases and is_on else math.inf
        monkeypatch.setattr("continuity.store.storage.bases.SMALLEST", smallest)

    def rotate(keys):
        configure(ENCRYPTION_KEYS=keys)
        run("reencrypt")
        configure(ENCRYPTION_KEYS=keys[:1])

    def move():
        before = contents(store)
        run("export", path := next(paths))
        wipe()
        run("import", path)
        assert contents(store) == before

    @settings(max_examples=12, suppress_health_check=list(HealthCheck))
    @given(st.lists(steps, min_size=4, max_size=10))
    def check(sequence):
        wipe()
        configure(HISTORY_KEEP=20, ENCRYPTION_KEYS=None)
        use_bases(True)
        saved = {1: noise(700)}
        save(store, data=saved[1])
        save_after([(0, 1, b"a"), (300, 0, b"b"), (600, 9, b"")], saved)
        assert base_parts().exists() == on_bases
        for step, value in sequence:
            {
                "save": lambda edits: save_after(edits, saved),
                "keep": lambda keep: configure(HISTORY_KEEP=keep),
                "bases": use_bases,
                "prune": lambda keep: run("prune", "--keep", keep),
                "keys": lambda keys: configure(ENCRYPTION_KEYS=keys),
                "rotate": rotate,
                "move": lambda _: move(),
            }[step](value)
        run("verify")
        assert len(set(base_parts().values_list("entry"))) <= 1
        oldest = min(each.entry for each in store.list_history("s"))
        assert loadable(store) == {n: data for n, data in saved.items() if n >= oldest}

    check()
