"""Taking over a partition whose last owner committed it through another partition's id."""

from concurrent.futures import ThreadPoolExecutor, wait

import pytest
from kafka import KafkaAdminClient
from kafka.admin import MemberToRemove

from streamnb.log import CLIENTS, Interrupted, Message, Partition
from tests.log.helpers import next_assignment, read_all, share_out, values
from tests.support.waiting import wait_for


@pytest.fixture(params=CLIENTS)
def client(request):
    return request.param


@pytest.fixture
def zombie(log, kafka, name, output):
    """It owns both partitions. `stall(step, meanwhile)` expels it just before that step."""
    log.create_topic(name, 2)
    member = log.join(name, [name])
    next_assignment(member)

    def stall(step, meanwhile):
        real = getattr(member._producer, step)

        def stalled(*arguments):
            with KafkaAdminClient(bootstrap_servers=f"127.0.0.1:{kafka.port}") as admin:
                (listed,) = admin.describe_groups([name])[name]["members"]
                admin.remove_group_members(name, [MemberToRemove(listed["member_id"])])
            member._consumer.close()  # A frozen process would not rejoin.
            meanwhile()
            real(*arguments)

        setattr(member._producer, step, stalled)
        member.commit({Partition(name, 1): 7}, [Message(output, b"zombie")])

    member.stall = stall
    yield member
    member.is_closed = True
    member._release()


@pytest.fixture
def no_fencing(monkeypatch):
    """The member that was given the zombie's id has not initialised it yet."""
    return lambda: monkeypatch.setattr("streamnb.log.kafka.member.fence", lambda *_: None)


def test_a_zombie_that_has_not_sent_its_offsets_is_refused(log, name, output, zombie, no_fencing):
    def take_over():
        no_fencing()
        assert set(next_assignment(log.join(name, [name])).values()) == {None}

    with pytest.raises(Interrupted, match="fenced"):
        zombie.stall("send_offsets", take_over)
    assert read_all(log, output) == []


@pytest.mark.slow
def test_a_zombie_that_has_sent_its_offsets_is_waited_for(log, name, output, zombie, no_fencing):
    takeovers = []

    def take_over():
        no_fencing()
        takeovers.append(pool.submit(next_assignment, log.join(name, [name])))
        wait_for(lambda: log.has_members(name))
        assert not wait(takeovers, timeout=2).done

    step = "write" if zombie._producer.registers_offsets_first else "commit_transaction"
    with ThreadPoolExecutor(1) as pool:
        zombie.stall(step, take_over)
    assert takeovers[0].result()[Partition(name, 1)] == 7
    assert values(read_all(log, output)) == [b"zombie"]


@pytest.mark.slow
def test_a_member_that_waits_for_offsets_still_rebalances(
    log, open_log, address, name, output, zombie, monkeypatch
):
    others = []

    def join_another(*_):
        others.append(log.join(name, [name]))
        others[0].poll(0)

    def take_over():
        with monkeypatch.context() as patch:
            patch.setattr("streamnb.log.kafka.member.fence", join_another)
            waiting = open_log(address).join(name, [name])
            assert next_assignment(waiting) == {}
        others[0].close()
        share_out([waiting], [Partition(name, 0), Partition(name, 1)])

    with pytest.raises(Interrupted, match="fenced"):
        zombie.stall("commit_transaction", take_over)
    assert read_all(log, output) == []
    assert log.committed(name) == {}
