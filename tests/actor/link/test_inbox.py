from greenroom_actor.link.inbox import Inbox
from greenroom_core.protocol.messages import Grant, Weights


def test_only_each_channels_newest_weights_wait_and_everything_else_does():
    inbox, announcement, newest = Inbox(), Weights(2, b"b", b""), Weights(3, b"c", b"inline")
    for message in (
        b"old",
        Weights(1, b"a", b"inline"),
        Grant(5, 1),
        announcement,
        b"new",
        newest,
        Grant(9, 3),
    ):
        inbox.put(message)
    assert list(inbox.take(0)) == [b"new", newest, Grant(5, 1), announcement, Grant(9, 3)]
    assert list(inbox.take(0.001)) == []
