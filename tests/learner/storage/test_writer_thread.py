import threading
from functools import partial

from greenroom_core.base.timers import BackgroundTimers
from greenroom_learner.storage.writer_thread import WriterThread


def test_a_slow_disk_is_given_only_the_newest_writes_of_each_kind(tmp_path):
    writer, disk, written = WriterThread(tmp_path, BackgroundTimers()), threading.Event(), []
    writer.later("status", disk.wait)
    for number in range(100):
        writer.later("checkpoint", partial(written.append, number))
    writer.later("video", partial(written.append, "video"))
    disk.set()
    writer.close()
    assert written == [*range(92, 100), "video"]
