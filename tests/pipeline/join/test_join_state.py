"""The joiner's state through crashes, lost disks, trimming and resets."""

import shutil
from pathlib import Path

import pytest

from streamnb.errors import SettingsError
from streamnb.log import CLIENTS, Partition
from streamnb.log.sqlite.member import SqliteMember
from streamnb.pipeline.admin.reset import reset
from streamnb.pipeline.join.changelog import Changelog
from streamnb.pipeline.join.store import Store
from streamnb.pipeline.stream import JOIN_STATE, Stream
from tests.support.late_labels import LateLabels, event, label
from tests.support.streams import Bench, in_background
from tests.support.waiting import wait_for

SAMPLE = Path(__file__).parents[2] / "samples" / "late-labels-v1.db"


class Crash(BaseException):
    pass


def crash_once(monkeypatch, late, owner, call, is_after, when, **options):
    original = getattr(owner, call)

    def crash(*arguments):
        if not when(*arguments):
            return original(*arguments)
        if is_after:
            original(*arguments)
        raise Crash

    with monkeypatch.context() as patch:
        patch.setattr(owner, call, crash)
        with pytest.raises(Crash):
            late.joiner(**options).run()


def writes_to(role):
    return lambda _, __, messages: any(each.topic.endswith(role) for each in messages)


STEPS = {
    "before routing": (SqliteMember, "commit", False, writes_to("pending")),
    "after routing": (SqliteMember, "commit", True, writes_to("pending")),
    "before the commit": (SqliteMember, "commit", False, writes_to("examples")),
    "between the commit and the disk": (SqliteMember, "commit", True, writes_to("examples")),
    "after the disk": (Changelog, "save", True, lambda changelog: changelog.unsaved),
}


@pytest.mark.parametrize("step", STEPS)
def test_a_crash_while_joining_and_one_while_windows_end(late, monkeypatch, step):
    late.score([event(1), event(2), event(3)])
    late.bench.send("labels", [label(1, "a"), label(1, "b"), b"junk"])
    crash_once(monkeypatch, late, *STEPS[step])
    late.join()
    late.score([event(4, day=8)])
    late.bench.send("labels", [label(2, "c")])
    crash_once(monkeypatch, late, *STEPS[step], default_label="d")
    late.join(default_label="d")
    assert sorted(late.released()) == [(1, "a"), (1, "b"), (2, "c"), (3, "d")]
    assert late.counts() == {"joined": 2, "relabelled": 1, "defaulted": 1, "pending": 1}
    assert len(late.reasons()) == 1


@pytest.mark.parametrize("client", CLIENTS)
def test_a_crash_between_the_commit_and_the_disk_on_kafka(
    open_bench, kafka, client, tmp_path, monkeypatch
):
    late = LateLabels(open_bench(kafka.address, client=client), tmp_path)
    late.score([event(1), event(2), event(3, day=8)])
    late.bench.send("labels", [label(1, "a")])
    crash_once(monkeypatch, late, Changelog, "save", False, lambda own: own.unsaved)
    late.join([label(3, "b")], default_label="d")
    assert sorted(late.released()) == [(1, "a"), (2, "d")]
    assert late.counts() == {"joined": 1, "defaulted": 1, "pending": 1}


@pytest.mark.parametrize("disk", ["lost", "stale", "damaged", "held by another"])
def test_the_state_topic_is_trimmed_and_still_rebuilds_the_disk(late, disk, tmp_path):
    log, stream = late.bench.log, late.bench.stream
    state = Partition(stream.topic(JOIN_STATE), 0)
    late.score([event(1), event(2)])
    late.join([label(1, "a")])
    shutil.copytree(late.state_dir, tmp_path / "backup")
    first_end = log.spans(state.topic)[state].end
    # The repeat of event 1 is in the window of the first, and must not come back to life.
    late.score([event(3, day=8), event(1, day=8)])
    with in_background(late.joiner(until_idle=False)):

        def is_trimmed():
            late.bench.clock.skip(3)  # The joiner trims every few seconds.
            return log.spans(state.topic)[state].start >= first_end

        wait_for(is_trimmed)

    folder = stream.state_folder(late.state_dir)
    if disk == "damaged":
        (folder / "0-0.db").write_bytes(b"junk" * 2000)
    elif disk == "held by another":
        held = Store(folder, 0, "")
    else:
        late.lose_disk()
    if disk == "stale":
        shutil.copytree(tmp_path / "backup", late.state_dir)
    late.join([label(1, "b"), label(3, "c")])
    assert late.released() == [(1, "a"), (3, "c")]
    assert late.counts() == {"joined": 2, "expired": 1, "pending": 1, "early": 1, "repeated": 1}
    if disk == "held by another":
        held.close()
        assert (folder / "0-1.db").exists()


def test_a_state_topic_that_has_grown_is_refused(late):
    late.score([event(1)])
    late.join()
    for role in "pending", JOIN_STATE:
        late.bench.log.grow_topic(late.bench.stream.topic(role), 2)
    with pytest.raises(SettingsError, match="has grown from 1 to 2 partitions"):
        late.join()


def test_junk_on_the_pending_topic_is_a_dead_letter_and_a_later_format_stops_the_joiner(late):
    late.bench.send("pending", [b"junk", None], key=b"1")
    late.join()
    assert len(late.reasons()) == 2
    late.bench.send("pending", [b'{"format":"event/2"}'], key=b"1")
    with pytest.raises(SettingsError, match="event/2"):
        late.join()


def test_after_a_reset_labels_are_joined_again_and_learnt_once(late):
    bench = late.bench
    late.score([event(1)])
    late.join([label(1, "a"), label(1, "b")])
    reset(bench.log, bench.stream, late.state_dir)
    assert not list(late.state_dir.iterdir())
    assert not any(bench.log.describe(bench.stream.topic(r)) for r in ("pending", JOIN_STATE))
    late.score([])
    late.join()
    bench.learn()
    assert bench.model().class_counts == {"b": 1}


def test_the_first_stored_format_still_opens(tmp_path):
    """Event 1 is learnt as "a", event 2 waits, and label 3 is early. Event 3 is not yet read."""
    stream = Stream(f"sqlite:///{shutil.copy(SAMPLE, tmp_path)}")
    log = stream.connect()
    late = LateLabels(Bench(stream, log), tmp_path)
    late.join([label(1, None), label(2, "b")])
    late.bench.learn()
    assert late.bench.model().class_counts == {"b": 1, "c": 1, "d": 1}
    log.close()
