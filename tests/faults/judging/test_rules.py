"""The checker on small records. A violation stands beside the nearest record that is sound."""

import math
from dataclasses import replace

import pytest

from tests.faults.judging.messages import fingerprint
from tests.faults.judging.rules import OF_MESSAGES, shortfalls, tally, violations
from tests.faults.judging.states import Binding, Saved, State
from tests.faults.recording import DONE, REFUSED, UNKNOWN, Call

TTL = 10


def call(name, when, result=None, worker="a", identity="x", outcome=DONE, **args):
    """`when` is (start, end), or the start of a call that takes half a second."""
    start, end = when if isinstance(when, tuple) else (when, when + 0.5)
    return Call(worker, name, identity, args, start, end, outcome, result)


def grant(when, token, worker="a", **options):
    return call("acquire", when, token, worker, ttl=TTL, **options)


def saved(version, token=1, session="s", generation=0):
    return Saved(session, generation, version, token, f"bytes {version} by {token}")


def save(when, *args, **options):
    return call("save", when, **saved(*args, **options)._asdict())


def load(when, result):
    return call("load", when, result, session="s")


def bound(version=0, session="s", generation=0):
    return Binding("runtime", session, generation, version)


def upsert(when, record, token=1, stored=None):
    return call("upsert", when, stored or record, token=token, record=record)


def changed(original, **changes):
    return Call(**vars(original) | changes)


def unknown(original):
    return changed(original, outcome=UNKNOWN, error="unavailable", result=None)


def refused(original, error="unavailable", current=None):
    return changed(original, outcome=REFUSED, error=error, result=current)


def broken(*calls, **initial):
    return [violation.rule for violation in violations(calls, initial)]


class TestTokens:
    def test_tokens_may_skip_and_each_identity_has_its_own(self):
        assert broken(grant(0, 1), grant(1, 5), grant(2, 1, identity="y")) == []

    def test_no_token_is_handed_out_twice_even_at_once(self):
        assert broken(grant((0, 5), 1), grant((0, 5), 1)) == ["tokens"]

    def test_tokens_rise_unless_the_acquires_overlap(self):
        assert broken(grant(0, 2), grant(1, 1)) == ["tokens"]
        assert broken(grant((0, 2), 2), grant(1, 1)) == []

    def test_a_revocation_uses_up_a_token(self):
        revoked = grant(0, 1), call("revoke", 1, token=1)
        assert broken(*revoked, grant(2, 2)) == ["tokens"]
        assert broken(*revoked, grant(2, 3)) == []

    def test_deleting_the_record_keeps_the_fence(self):
        assert broken(grant(0, 3), call("delete_record", 1, token=3), grant(2, 1)) == ["tokens"]

    def test_a_refusal_shows_where_the_fence_is(self):
        refusal = refused(save(1, 1), "stale_fencing_token", current=4)
        assert broken(grant(0, 1), refusal, grant(2, 5)) == []
        assert broken(grant(0, 1), refusal, grant(2, 4)) == ["tokens"]
        assert broken(grant(0, 5), refusal) == ["tokens"]

    def test_the_token_at_the_fence_is_not_stale(self):
        assert broken(grant(0, 1), refused(save(1, 1), "stale_fencing_token", 1)) == ["tokens"]

    def test_tokens_go_on_from_the_initial_state(self):
        assert broken(grant(0, 7), x=State(fence=7)) == ["tokens"]


class TestFence:
    taken_over = grant(0, 1), grant(20, 2, "b")

    @pytest.mark.parametrize(
        "late",
        [
            save(21, 2),
            upsert(21, bound(1)),
            call("delete_record", 21, token=1),
            call("delete_snapshot", 21, token=1, session="s", revision=saved(1).revision),
            call("renew", 21, token=1),
            call("revoke", 21, token=1),
        ],
        ids=lambda late: late.name,
    )
    def test_nothing_of_a_superseded_worker_is_admitted(self, late):
        assert broken(grant(0, 1), save(1, 1), late) == []
        assert "fence" in broken(*self.taken_over, save(1, 1), late)

    def test_a_write_that_overlaps_the_grant_may_have_come_first(self):
        assert broken(*self.taken_over, save((19, 30), 1), load(21, saved(1))) == []

    def test_a_write_that_was_missing_after_the_grant_cannot_have_come_first(self):
        assert broken(*self.taken_over, save((19, 30), 1), load(21, None)) == ["fence"]

    def test_an_unanswered_write_cannot_land_after_the_grant(self):
        straggler = *self.taken_over, unknown(save(1, 1)), load(21, None)
        assert broken(*straggler, load(22, None)) == []
        assert broken(*straggler, load(22, saved(1))) == ["reads"]

    def test_a_late_write_cannot_replace_the_new_holders(self):
        writes = *self.taken_over, save((19, 30), 2), save(21, 1, 2)
        assert broken(*writes, load(31, saved(2))) != []


class TestReads:
    def test_an_acknowledged_write_is_not_lost(self):
        assert broken(save(0, 1), load(1, saved(1))) == []
        assert broken(save(0, 1), load(1, None)) == ["reads"]
        assert broken(save(0, 1), save(1, 2), load(2, saved(1))) == ["reads"]

    @pytest.mark.parametrize("seen", [None, saved(1)])
    def test_a_read_during_a_write_sees_either_state(self, seen):
        assert broken(save((0, 5), 1), load(1, seen)) == []

    def test_a_write_that_was_read_cannot_disappear(self):
        assert broken(save((0, 5), 1), load(1, saved(1)), load(2, None)) == ["reads"]

    def test_reading_bytes_that_nobody_wrote_is_a_violation(self):
        assert broken(save(0, 1), load(1, saved(1)._replace(revision="other"))) == ["reads"]

    def test_reading_bytes_before_they_are_written_is_a_violation(self):
        assert broken(load(0, saved(1)), save(1, 1)) == ["reads"]

    @pytest.mark.parametrize("error", ["unavailable", "stale_checkpoint_version"])
    def test_a_refused_write_leaves_no_trace(self, error):
        assert broken(refused(save(0, 1), error), load(1, saved(1))) == ["reads"]

    def test_record_and_snapshot_move_together(self):
        half = upsert(0, bound()), unknown(save(1, 1)), load(2, saved(1))
        assert broken(*half, call("resolve", 3, bound(1))) == []
        assert broken(*half, call("resolve", 3, bound(0))) == ["reads"]

    def test_a_rebind_keeps_earlier_sessions(self):
        rebound = save(0, 1), upsert(1, bound(1, "t"))
        assert broken(*rebound, call("list", 2, [saved(1)])) == []
        assert broken(*rebound, call("list", 2, [])) == ["reads"]

    @pytest.mark.parametrize(
        "delete",
        [
            call("delete_record", 1, token=1),
            call("delete_snapshot", 1, token=1, session="s", revision=saved(1).revision),
        ],
    )
    def test_deleted_state_does_not_come_back(self, delete):
        assert broken(save(0, 1), delete, load(2, None)) == []
        assert broken(save(0, 1), delete, load(2, saved(1))) == ["reads"]


class TestUnknownOutcomes:
    @pytest.mark.parametrize("seen", [(None, None), (None, saved(1)), (saved(1), saved(1))])
    @pytest.mark.parametrize("end", [0.5, math.inf], ids=["unanswered", "killed"])
    def test_an_unanswered_write_may_land_at_any_later_time_or_never(self, seen, end):
        assert broken(unknown(save((0, end), 1)), load(1, seen[0]), load(2, seen[1])) == []

    def test_an_unanswered_write_that_landed_cannot_be_undone(self):
        assert broken(unknown(save(0, 1)), load(1, saved(1)), load(2, None)) == ["reads"]

    def test_an_unanswered_write_cannot_replace_a_later_version(self):
        assert broken(unknown(save(0, 1)), save(1, 2), load(2, saved(1))) == ["reads"]

    def test_no_copy_of_a_repeated_save_outlasts_a_delete(self):
        repeated = changed(save(0, 1), attempts=2)
        comes_back = call("delete_record", 2, token=1), load(3, saved(1))
        assert broken(repeated, *comes_back) == ["reads"]
        assert broken(unknown(repeated), load(1, saved(1)), *comes_back) == ["reads"]
        assert broken(unknown(repeated), load(1, None), *comes_back) == []

    def test_a_refusal_after_an_unanswered_request_proves_nothing(self):
        repeated = changed(unknown(save(1, 1)), error="stale_fencing_token", result=2)
        assert broken(repeated, load(2, saved(1))) == []

    def test_many_unanswered_writes_do_not_overwhelm_the_search(self):
        tenures = [(grant(2 * n, n), unknown(save(2 * n + 1, n, n))) for n in range(1, 500)]
        assert broken(*(each for tenure in tenures for each in tenure)) == []


class TestVersions:
    @pytest.mark.parametrize(
        "write",
        [
            save(2, 5, generation=1),
            save(2, 6, generation=1, session="t"),
            save(2, 6),
            upsert(2, bound(9)),
            upsert(2, bound(0, "t", 1)),
            call("delete_snapshot", 2, token=1, session="s", revision="other"),
        ],
        ids=["version", "session", "generation", "falling generation", "rewind", "revision"],
    )
    def test_a_write_must_fit_the_record(self, write):
        before = upsert(0, bound(generation=1)), save(1, 5, generation=1)
        assert broken(*before, write) == ["versions"]

    def test_a_rebind_keeps_the_version_and_a_reset_does_not(self):
        rebind = upsert(1, bound(0, "t"), stored=bound(5, "t"))
        assert broken(save(0, 5), rebind, upsert(2, bound(0, "u", 1))) == []

    def test_without_a_record_the_snapshot_decides(self):
        assert broken(save(0, 2), save(1, 1, generation=1)) == []
        assert broken(save(0, 2), save(1, 1)) == ["versions"]


class TestLeases:
    def test_another_holder_has_to_wait_for_the_ttl(self):
        assert broken(grant(0, 1), grant(9, 2, "b")) == ["leases"]
        assert broken(grant(0, 1), grant((9, 11), 2, "b")) == []
        assert broken(grant(0, 1), grant(9, 2, "a")) == []

    def test_a_renewal_counts_once_it_is_acknowledged(self):
        renewal = call("renew", 5, token=1)
        assert broken(grant(0, 1), renewal, grant(12, 2, "b")) == ["leases"]
        assert broken(grant(0, 1), unknown(renewal), grant(12, 2, "b")) == []

    @pytest.mark.parametrize("name", ["release", "revoke"])
    def test_a_lease_that_may_have_been_ended_may_be_taken_early(self, name):
        ending, taken = call(name, 1, token=1), (grant(0, 1), grant(5, 3, "b"))
        assert broken(*taken, ending) == broken(*taken, unknown(ending)) == []
        assert broken(*taken, refused(ending)) == ["leases"]

    def test_a_release_excuses_neither_an_earlier_takeover_nor_that_of_another_lease(self):
        taken = grant(0, 2), grant(5, 3, "b")
        assert broken(*taken, call("release", 6, token=2)) == ["leases"]
        assert broken(*taken, call("release", 1, token=1)) == ["leases"]


@pytest.mark.parametrize("error", ["corruption", "crash", "session_conflict"])
def test_no_fault_excuses_an_unexpected_error(error):
    assert broken(refused(load(0, None), error)) == ["errors"]


class TestTraffic:
    busy = (
        *(grant(0, 1), save(1, 1), load(2, saved(1)), grant(20, 2, "b")),
        refused(save(21, 2), "stale_fencing_token", 2),
    )
    group = replace(call("end", 1, ["done", "done"], turns=[["y", 1], ["z", 1]]), rides_along=True)
    strike = call("struck", 1.2, outcome=UNKNOWN, **group.args)

    def lacking(self, *calls, operations=5, groups=(group, strike), given=OF_MESSAGES):
        counts = tally([*calls, *groups])
        counts.update(given)
        return [each.evidence.partition(",")[0] for each in shortfalls(counts, operations)]

    def test_a_run_needs_a_group_that_commits_two_turns(self):
        half_skipped = replace(self.group, result=["done", "locked"])
        groups = half_skipped, self.strike
        assert self.lacking(*self.busy, groups=groups) == ["0 groups committed"]

    def test_a_run_needs_a_fault_that_finds_a_group_unanswered(self):
        groups = self.group, replace(self.strike, start=2)
        assert self.lacking(*self.busy, groups=groups) == ["0 groups struck"]

    def test_a_run_needs_a_stream_a_reset_a_stop_and_a_reply(self):
        lacking = ["0 streams read", "0 streams with a reset", "0 messages stopped", "0 replies"]
        assert self.lacking(*self.busy, given=()) == lacking

    def test_a_run_with_enough_traffic_passes(self):
        assert self.lacking(*self.busy) == []

    def test_calls_that_got_no_answer_do_not_count(self):
        unanswered = unknown(save(30, 3)), refused(save(31, 4))
        assert self.lacking(*self.busy, *unanswered, operations=6) == ["5 operations"]

    def test_a_handover_is_no_takeover(self):
        assert self.lacking(*self.busy, call("release", 3, token=1)) == ["0 takeovers"]

    def test_a_store_that_refuses_everything_does_not_pass(self):
        refusals = [refused(grant(n, None), "held") for n in range(5)]
        assert len(self.lacking(*refusals)) == 4


class TestHolds:
    def put(self, when, token, number):
        return call("put", when, token=token, number=number, text=f"{token}.{number}")

    def test_a_superseded_hold_changes_nothing(self):
        holds = call("hold", 0, 1), call("hold", 2, 2, "b")
        assert broken(*holds, self.put(1, 1, 1), call("get", 3, "1.1")) == []
        assert broken(*holds, self.put(3, 1, 1)) == ["fence"]

    def test_a_save_is_read_by_the_next_hold(self):
        assert broken(call("hold", 0, 1), self.put(1, 1, 1), call("get", 2, None)) == ["reads"]

    def test_an_unanswered_save_may_land_but_not_after_a_later_one(self):
        begun = call("hold", 0, 1), unknown(self.put(1, 1, 1))
        assert broken(*begun, call("get", 3, "1.1")) == []
        assert broken(*begun, self.put(2, 1, 2), call("get", 3, "1.1")) == ["reads"]

    @pytest.mark.parametrize(("held_at", "rules"), [(2.4, []), (2.6, ["leases"])])
    def test_a_hold_is_lost_before_another_begins(self, held_at, rules):
        read = changed(call("get", (1, 3), None, token=1), held_at=held_at)
        assert broken(call("hold", 0, 1), read, call("hold", 2, 2, "b")) == rules


class TestMessages:
    def send(self, when, message, delay=0):
        return call("send", when, message=message, delay=delay)

    def applied(self, *messages):
        return call("applied", 100, "".join(f"{each} " for each in messages))

    def test_an_acknowledged_message_is_applied_once(self):
        sends = self.send(0, "m"), self.send(1, "m")
        assert broken(*sends, self.applied("m")) == []
        assert broken(sends[0], self.applied()) == ["lost"]
        assert broken(*sends, self.applied("m", "m")) == ["once"]

    def test_an_unanswered_send_may_be_applied_and_a_refused_send_may_not(self):
        assert broken(unknown(self.send(0, "m")), self.applied("m")) == []
        assert broken(unknown(self.send(0, "m")), self.applied()) == []
        assert broken(refused(self.send(0, "m")), self.applied("m")) == ["once"]

    def test_only_overlapping_or_delayed_sends_may_change_places(self):
        later, swapped = self.send(1, "n"), self.applied("n", "m")
        assert broken(self.send(0, "m"), later, swapped) == ["order"]
        assert broken(self.send((0, 1.2), "m"), later, swapped) == []
        assert broken(unknown(self.send(0, "m")), later, swapped) == []
        assert broken(self.send(0, "m", delay=1), later, swapped) == []

    @pytest.mark.parametrize(("loaded", "rules"), [(b"m ", []), (b"n ", ["lost"])])
    def test_what_a_turn_loaded_stays(self, loaded, rules):
        turn = call("turn", 1, {"loaded": fingerprint(loaded)}, message="m", token=1)
        assert broken(self.send(0, "m"), turn, self.applied("m")) == rules

    def test_every_message_has_to_end(self):
        assert broken(call("unended", 0, 2), call("unended", 1, 0)) == []
        assert broken(call("unended", 0, 2), call("unended", 1, 1)) == ["ended"]
