"""Asking a cluster what this user may do, in ways that need no right of their own and do nothing.

Reading the ACLs would need a right on the cluster, and would miss other kinds of authorizer.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any

from kafka import errors
from kafka.admin import ACLOperation, ConfigResource
from kafka.protocol.admin import DescribeGroupsRequest
from kafka.protocol.producer import EndTxnRequest

from streamnb.log import kafka_rules
from streamnb.log.interface import BrokerSetting, Resource, Survey
from streamnb.log.kafka_python.admin import Admin
from streamnb.log.kafka_python.errors import raise_for
from streamnb.log.kafka_python.network import milliseconds

_NO_PRODUCER = (1 << 63) - 1  # Ids are given out from 0.
_LIMITS = (
    BrokerSetting(
        "transaction.max.timeout.ms", milliseconds(kafka_rules.TRANSACTION_TIMEOUT), False
    ),
    BrokerSetting("group.min.session.timeout.ms", milliseconds(kafka_rules.SESSION_TIMEOUT), True),
)
# The broker makes these topics on first use. The defaults need three brokers, or it never does.
_COPIES = {
    "__consumer_offsets": ["offsets.topic.replication.factor"],
    "__transaction_state": [
        "transaction.state.log.replication.factor",
        "transaction.state.log.min.isr",
    ],
}


class Surveyor(Admin):
    def survey(self, resources: list[Resource], new_topics: Mapping[str, bool]) -> Survey:
        survey = Survey(settings=self._ask("read the settings of", self._broker_settings))
        asks = {"Topic": self._on_topic, "Group": self._on_group}
        for kind, name in resources:
            ask = partial(asks.get(kind, self._on_transactional_id), name)
            survey.rights[Resource(kind, name)] = self._ask(f"ask about {name} on", ask)
        for name, keep_forever in new_topics.items():
            rehearse = partial(self._rehearse_creation, name, keep_forever)
            code, reason = self._ask(f"ask about {name} on", rehearse)
            if code != errors.TopicAuthorizationFailedError.errno:
                survey.rights[Resource("Topic", name)].add("Create")  # Perhaps on the cluster.
                if code not in (0, errors.TopicAlreadyExistsError.errno):
                    survey.not_creatable[name] = reason or errors.for_code(code).__name__
        return survey

    def _on_topic(self, name: str) -> set[str]:
        (metadata,) = self._client.describe_topics([name])
        if metadata["error_code"] == errors.TopicAuthorizationFailedError.errno:
            return set()
        return {"Describe", *map(_spelt, metadata.get("authorized_operations") or ())}

    def _on_group(self, name: str) -> set[str]:
        try:
            coordinator = self._client._manager.run(self._client._find_coordinator_id, name)
        except errors.GroupAuthorizationFailedError:
            return set()
        # From version 6, the answer about a group that does not exist yet leaves the rights out.
        request = DescribeGroupsRequest(
            groups=[name], include_authorized_operations=True, max_version=5
        )
        (group,) = self._send(request, coordinator).groups
        raise_for(group.error_code)
        return {_spelt(ACLOperation(code).name) for code in group.authorized_operations or ()}

    def _on_transactional_id(self, name: str) -> set[str]:
        # No request lists these rights, and beginning a transaction would fence a live worker.
        # This one ends a transaction of nobody's. It always fails, but first for want of Write.
        request = EndTxnRequest(
            transactional_id=name, producer_id=_NO_PRODUCER, producer_epoch=0, committed=False
        )
        code = self._send(request).error_code
        return set() if code == errors.TransactionalIdAuthorizationFailedError.errno else {"Write"}

    def _rehearse_creation(self, name: str, keep_forever: bool) -> tuple[int, str | None]:
        settings = kafka_rules.KEEP_FOREVER if keep_forever else {}
        request = {name: {"num_partitions": 1, "configs": settings}}
        answer = self._client.create_topics(request, validate_only=True, raise_errors=False)
        (result,) = answer["topics"]
        return result["error_code"], result.get("error_message")

    def _broker_settings(self) -> list[BrokerSetting]:
        brokers = [broker.node_id for broker in self._client._manager.cluster.brokers()]
        needed = list(_LIMITS)
        for topic in self._client.describe_topics(list(_COPIES)):
            if topic["error_code"] == errors.UnknownTopicOrPartitionError.errno:
                needed += [BrokerSetting(n, len(brokers), True) for n in _COPIES[topic["name"]]]
        resource = ConfigResource("broker", str(brokers[0]), [each.name for each in needed])
        request = self._client._describe_configs_request([resource])
        (result,) = self._send(request, brokers[0]).results  # A refusal has no configs.
        values = {each.name: each.value for each in result.configs if each.value}
        return [
            each._replace(value=int(values[each.name])) if each.name in values else each
            for each in needed
        ]

    def _send(self, request: Any, node_id: int | None = None) -> Any:
        manager = self._client._manager
        return manager.run(manager.send, request, node_id)


def _spelt(operation: str) -> str:
    """As Kafka's own tools do: DescribeConfigs."""
    return operation.title().replace("_", "")
