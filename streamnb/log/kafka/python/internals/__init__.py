"""All the code that reaches below kafka-python's public calls.

Those calls can wait for ever, lose a group join, and refuse null values. Each module here says
what it works around. This is why the library's version is pinned exactly.

`PRIVATE_NAMES` lists what these modules use, and is checked before any of them is imported.
"""

from streamnb.private_names import require

PRIVATE_NAMES = {
    "kafka:KafkaAdminClient": (
        "_client _controller_id _describe_configs_request _find_coordinator_id _manager"
    ),
    "kafka:KafkaConsumer": "_client _cluster _coordinator _fetcher _manager _net _subscription",
    "kafka:KafkaProducer": "_accumulator _closed _sender _transaction_manager",
    "kafka.cluster:ClusterMetadata": (
        "_coordinators _last_successful_refresh_ms brokers config is_bootstrap "
        "leader_for_partition request_update topic_id unauthorized_topics"
    ),
    "kafka.consumer.fetcher:Fetcher": (
        "PartitionRecords _completed_fetches _next_partition_records _send_fetches_async "
        "fetched_records in_flight_fetches maybe_validate_positions validate_offsets_if_needed"
    ),
    "kafka.consumer.fetcher:Fetcher.PartitionRecords": (
        "_contains_abort_marker _unpack_records fetch_offset record_iterator take"
    ),
    "kafka.coordinator.consumer:ConsumerCoordinator": (
        "ensure_active_group_async fetch_committed_offsets need_rejoin poll_heartbeat "
        "request_rejoin"
    ),
    "kafka.net.compat:KafkaNetClient": "_manager _net await_ready",
    "kafka.net.inet:KafkaNetSocket": "dns_lookup sock_connect socket",
    "kafka.net.manager:KafkaConnectionManager": (
        "_build_transport _net call_soon cluster config get_connection run send ssl_enabled "
        "wait_for"
    ),
    "kafka.net.selector:NetworkSelector": "_io_thread call_soon_with_future run stop",
    "kafka.net.transport:KafkaTCPTransport": "_sock abort handshake",
    "kafka.producer.producer_batch:ProducerBatch": "produce_future",
    "kafka.producer.record_accumulator:RecordAccumulator": "_batches _incomplete _tp_lock",
    "kafka.producer.sender:Sender": "add_topic force_close wakeup",
    "kafka.producer.transaction_manager:TransactionManager": (
        "_lock begin_abort begin_commit initialize_transactions is_transactional "
        "maybe_add_partition_to_transaction send_offsets_to_transaction"
    ),
    "kafka.record.default_records:DefaultRecordBatch": "_buffer _maybe_uncompress _pos",
    "kafka.record.default_records:DefaultRecordBatchBuilder": "_buffer _last_offset _num_records",
    "kafka.record.memory_records:MemoryRecordsBuilder": "_builder _next_offset",
    "kafka.record.util": "decode_varint encode_varint",
}

require("kafka-python", PRIVATE_NAMES)
