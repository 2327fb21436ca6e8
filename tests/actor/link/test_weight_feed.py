from hypothesis import given
from hypothesis import strategies as st

from greenroom_actor.link.weight_feed import REDIS_WAIT_SECONDS, WeightFeed
from greenroom_core.network.policy import digest
from greenroom_core.protocol.messages import Weights


def blob(version):
    return f"weights {version}".encode()


def announcement(version, *, inline=False):
    return Weights(version, digest(blob(version)), blob(version) * inline)


@given(
    st.lists(st.tuples(st.sampled_from(["announce", "inline", "fetch", "stray", "fail"]), st.integers(0, 9)))
)
def test_only_announced_weights_are_used_and_versions_only_rise(events):
    feed, announced, held = WeightFeed(redis=True), [], -1
    for event, version in events:
        if event in ("announce", "inline"):
            announced.append(len(announced))
            feed.announced(announcement(announced[-1], inline=event == "inline"), 0)
        elif event == "fail":
            feed.redis_failed()
        else:
            feed.fetched(blob(version) if event == "fetch" else b"stray", 0)
        if feed.weights:
            assert feed.weights.version in announced
            assert feed.weights.data == blob(feed.weights.version)
            assert feed.weights.version >= held
            held = feed.weights.version
        assert event != "inline" or held == announced[-1]


def test_bytes_may_come_before_their_announcement():
    feed = WeightFeed(redis=True)
    feed.fetched(blob(1), 0)
    assert feed.weights is None
    feed.announced(announcement(1), 0)
    assert feed.weights.version == 1


def test_a_redis_without_our_weights_is_left_until_it_has_the_newest():
    feed = WeightFeed(redis=True)
    feed.announced(announcement(1), 10)
    feed.announced(announcement(2), 10 + REDIS_WAIT_SECONDS)
    feed.tick(10.1 + REDIS_WAIT_SECONDS)
    assert not feed.redis
    feed.fetched(blob(1), 20)
    assert not feed.redis
    feed.fetched(blob(2), 20)
    assert feed.redis
