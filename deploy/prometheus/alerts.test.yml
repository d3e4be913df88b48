# promtool test rules alerts.test.yml
# Each alert is quiet at first, and then fires. Samples are a minute apart.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - series: up{job="streamnb"}
        values: 1x10 0x10
    alert_rule_test:
      - {alertname: StreamnbMonitorDown, eval_time: 10m, exp_alerts: []}
      - alertname: StreamnbMonitorDown
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: critical, job: streamnb}
            exp_annotations:
              summary: The monitor cannot be scraped, so no other alert can fire.

  - interval: 1m
    input_series:
      - series: streamnb_broker_up{name="orders"}
        values: 1x10 0x10
    alert_rule_test:
      - {alertname: StreamnbBrokerUnreachable, eval_time: 10m, exp_alerts: []}
      - alertname: StreamnbBrokerUnreachable
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: critical, name: orders}
            exp_annotations:
              summary: The broker of orders does not answer.

  - interval: 1m
    input_series:
      - series: streamnb_lag{name="orders",service="learner"}
        values: 0x10 50x10
      - series: streamnb_service_up{name="orders",service="learner"}
        values: 0x21
    alert_rule_test:
      - {alertname: StreamnbServiceStopped, eval_time: 10m, exp_alerts: []}
      - alertname: StreamnbServiceStopped
        eval_time: 14m
        exp_alerts:
          - exp_labels: {severity: critical, name: orders, service: learner}
            exp_annotations:
              summary: Records wait for the learner of orders, and none is running.

  - interval: 1m
    input_series:
      - series: streamnb_finding{name="orders",kind="service_stuck",subject="learner"}
        values: 0x10 1x40
    alert_rule_test:
      - {alertname: StreamnbServiceStuck, eval_time: 10m, exp_alerts: []}
      - alertname: StreamnbServiceStuck
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: critical, name: orders, kind: service_stuck, subject: learner}
            exp_annotations:
              summary: The learner of orders is in its group, but does no work.

  - interval: 1m
    input_series:
      - series: streamnb_lag{name="orders",service="scorer"}
        values: 0 90000x3 0x5 40000x20
    alert_rule_test:
      - {alertname: StreamnbLagging, eval_time: 12m, exp_alerts: []}
      - alertname: StreamnbLagging
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: warning, name: orders, service: scorer}
            exp_annotations:
              summary: The scorer of orders stays over 10,000 behind.

  - interval: 1m
    input_series:
      - series: streamnb_served_model_behind_seconds{name="orders",partition="0"}
        values: 1x20
      - series: streamnb_served_model_behind_seconds{name="orders",partition="1"}
        values: 1x10 60+60x10
    alert_rule_test:
      - {alertname: StreamnbServedModelStale, eval_time: 10m, exp_alerts: []}
      - alertname: StreamnbServedModelStale
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, name: orders}
            exp_annotations:
              summary: A scorer of orders does not take up new versions of the model.

  - interval: 1m
    input_series:
      - series: streamnb_finding{name="orders",kind="records_refused",subject="learner"}
        values: 0x10 1x40
    alert_rule_test:
      - {alertname: StreamnbDeadLetters, eval_time: 10m, exp_alerts: []}
      - alertname: StreamnbDeadLetters
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, name: orders, kind: records_refused, subject: learner}
            exp_annotations:
              summary: The learner of orders refuses over 1% of its records.

  - interval: 1m
    input_series:
      - series: streamnb_finding{name="orders",kind="abstaining",subject="scorer"}
        values: 0x10 1x40
    alert_rule_test:
      - {alertname: StreamnbAbstaining, eval_time: 10m, exp_alerts: []}
      - alertname: StreamnbAbstaining
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: critical, name: orders, kind: abstaining, subject: scorer}
            exp_annotations:
              summary: The scorer of orders gives hardly any event a label.

  - interval: 1m
    input_series:
      - series: streamnb_finding{name="orders",kind="field_vanished",subject="text"}
        values: 0x10 1x40
    alert_rule_test:
      - {alertname: StreamnbFieldChanged, eval_time: 10m, exp_alerts: []}
      - alertname: StreamnbFieldChanged
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, name: orders, kind: field_vanished, subject: text}
            exp_annotations:
              summary: "In the events of orders, field_vanished: text"

  - interval: 1m
    input_series:
      - series: streamnb_drift_active{name="orders",kind="error"}
        values: 0x20
      - series: streamnb_drifts_total{name="orders",kind="error"}
        values: 3x10 4x10
    alert_rule_test:
      - {alertname: StreamnbAccuracyFell, eval_time: 10m, exp_alerts: []}
      - alertname: StreamnbAccuracyFell
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: critical, name: orders, kind: error}
            exp_annotations:
              summary: The accuracy of orders has fallen.

  - interval: 1m
    input_series:
      - series: streamnb_finding{name="orders",kind="recall_fell",subject="fraud"}
        values: 0x10 1x40
    alert_rule_test:
      - {alertname: StreamnbRecallFell, eval_time: 10m, exp_alerts: []}
      - alertname: StreamnbRecallFell
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: critical, name: orders, kind: recall_fell, subject: fraud}
            exp_annotations:
              summary: The recall of fraud in orders has fallen.

  - interval: 1m
    input_series:
      - series: streamnb_finding{name="orders",kind="class_missed",subject="fraud"}
        values: 0x10 1x40
    alert_rule_test:
      - {alertname: StreamnbClassMishandled, eval_time: 10m, exp_alerts: []}
      - alertname: StreamnbClassMishandled
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, name: orders, kind: class_missed, subject: fraud}
            exp_annotations:
              summary: "In orders, class_missed: fraud"

  - interval: 1m
    input_series:
      - series: streamnb_finding{name="orders",kind="tenant_failing",subject="served"}
        values: 0x10 1x40
    alert_rule_test:
      - {alertname: StreamnbTenantFailing, eval_time: 10m, exp_alerts: []}
      - alertname: StreamnbTenantFailing
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, name: orders, kind: tenant_failing, subject: served}
            exp_annotations:
              summary: A tenant of orders gets mostly wrong answers. The dashboard names it.

  - interval: 1m
    input_series:
      - series: streamnb_drift_active{name="orders",kind="classes"}
        values: 0x10 1x10
    alert_rule_test:
      - {alertname: StreamnbPredictionsShifted, eval_time: 10m, exp_alerts: []}
      - alertname: StreamnbPredictionsShifted
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, name: orders, kind: classes}
            exp_annotations:
              summary: The predictions of orders have shifted in their classes.

  - interval: 1m
    input_series:
      - series: streamnb_finding{name="orders",kind="below_baseline",subject="served"}
        values: 0x10 1x40
    alert_rule_test:
      - {alertname: StreamnbBelowBaseline, eval_time: 10m, exp_alerts: []}
      - alertname: StreamnbBelowBaseline
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, name: orders, kind: below_baseline, subject: served}
            exp_annotations:
              summary: Always giving one answer would beat the model orders.

  - interval: 1m
    input_series:
      - series: streamnb_model_keys{name="orders"}
        values: 0+50x20
      - series: streamnb_model_max_keys{name="orders"}
        values: 1000x20
    alert_rule_test:
      - {alertname: StreamnbKeysNearCap, eval_time: 10m, exp_alerts: []}
      - alertname: StreamnbKeysNearCap
        eval_time: 19m
        exp_alerts:
          - exp_labels: {severity: info, name: orders}
            exp_annotations:
              summary: The model orders is near --max-keys, at which it evicts its rarest keys.
