from hypothesis import given
from hypothesis import strategies as st

from greenroom_core.protocol.messages import Join
from greenroom_learner.server.indices import Indices

events = st.lists(
    st.tuples(st.sampled_from(["join", "cut", "return", "leave"]), st.integers(0, 4), st.integers(1, 3))
)


@given(events)
def test_no_two_workers_that_may_be_alive_share_a_number_and_one_that_returns_keeps_its_own(events):
    indices, alive = Indices(), {}
    for stream, (event, worker, count) in enumerate(events, 1):
        old_stream, old = alive.get(worker, (0, None))
        if event == "join" and not old:
            alive[worker] = stream, indices.claim(stream, Join("actor", str(worker)), "host", count, 0)
        elif event == "cut":
            indices.disconnected(old_stream)
        elif event == "return" and old:
            join = Join("actor", str(worker), False, old.first, old_stream, worker_index=old.worker)
            alive[worker] = stream, (new := indices.claim(stream, join, "host", old.count, 0))
            assert (new.first, new.worker) == (old.first, old.worker)
        elif event == "leave" and old:
            indices.release(alive.pop(worker)[0])
        held = [n for _, each in alive.values() for n in range(each.first, each.first + each.count)]
        assert len(set(held)) == len(held)
        assert len({each.worker for _, each in alive.values()}) == len(alive)


def test_a_restarted_container_gets_its_numbers_back_and_its_namesake_elsewhere_does_not():
    indices, join = Indices(), Join("actor", "actor@box/7")
    indices.claim(1, join, "10.0.0.1", 4, 0)
    indices.disconnected(1)
    assert indices.claim(2, join, "10.0.0.2", 4, 0).first == 4
    assert indices.claim(3, join, "10.0.0.1", 4, 0).first == 0
