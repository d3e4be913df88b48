"""The sample is a stream of two partitions, with tenants and late labels, after two changes."""

import shutil
from contextlib import closing
from pathlib import Path

from streamnb.pipeline.join.priority import Priority
from streamnb.pipeline.stream import Stream
from tests.changes.helpers import change, status
from tests.changes.test_tenants import assert_holds, labels_for, of
from tests.support.streams import Bench

SAMPLE = Path(__file__).parents[1] / "samples" / "changed-v1.db"


def test_a_changed_stream_opens_and_goes_on(tmp_path):
    """Of north's six events, an agent has labelled the first four, and that of id 3 was undone.

    South had four labelled events, and was forgotten. Retention and window are a century.
    """
    stream, north = Stream(f"sqlite:///{shutil.copy(SAMPLE, tmp_path)}"), of("north", 6)
    with closing(stream.connect()) as log:
        bench = Bench(stream, log)
        assert_holds(bench, north[:3])
        assert [each["command"] for each in status(bench)["changes"]] == ["undo", "forget"]
        assert "1 that match were undone before" in change(
            bench, "undo", "--where", "id == `3` && customer == 'north'"
        )
        labels = labels_for(north[:1], "wrong") + labels_for(north[4:]) + labels_for(of("south", 4))
        bench.send("labels", [each | {"by": "rule"} for each in labels])
        bench.joiner(tmp_path / "state", priority=Priority.parse("by=agent,rule")).run()
        bench.learn()
        assert_holds(bench, north[:3] + north[4:])
