groups:
  - name: streamnb
    rules:
      - alert: StreamnbMonitorDown
        expr: up{job="streamnb"} < 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The monitor cannot be scraped, so no other alert can fire.

      - alert: StreamnbBrokerUnreachable
        expr: streamnb_broker_up < 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The broker of {{ $labels.name }} does not answer.

      - alert: StreamnbServiceStopped
        expr: streamnb_lag * (1 - streamnb_service_up) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Records wait for the {{ $labels.service }} of {{ $labels.name }}, and none is running.

      - alert: StreamnbServiceStuck
        expr: streamnb_finding{kind="service_stuck"} > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The {{ $labels.subject }} of {{ $labels.name }} is in its group, but does no work.

      - alert: StreamnbLagging
        expr: min_over_time(streamnb_lag[5m]) > 10000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.service }} of {{ $labels.name }} stays over 10,000 behind.

      - alert: StreamnbServedModelStale
        expr: max by (name) (streamnb_served_model_behind_seconds) > 60
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: A scorer of {{ $labels.name }} does not take up new versions of the model.

      - alert: StreamnbDeadLetters
        expr: streamnb_finding{kind="records_refused"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The {{ $labels.subject }} of {{ $labels.name }} refuses over 1% of its records.

      - alert: StreamnbAbstaining
        expr: streamnb_finding{kind="abstaining"} > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The scorer of {{ $labels.name }} gives hardly any event a label.

      - alert: StreamnbFieldChanged
        expr: streamnb_finding{kind=~"field_.+"} > 0
        labels: {severity: warning}
        annotations:
          summary: "In the events of {{ $labels.name }}, {{ $labels.kind }}: {{ $labels.subject }}"

      - alert: StreamnbAccuracyFell
        expr: streamnb_drift_active{kind="error"} + increase(streamnb_drifts_total{kind="error"}[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: The accuracy of {{ $labels.name }} has fallen.

      - alert: StreamnbRecallFell
        expr: streamnb_finding{kind="recall_fell"} > 0
        labels: {severity: critical}
        annotations:
          summary: The recall of {{ $labels.subject }} in {{ $labels.name }} has fallen.

      - alert: StreamnbClassMishandled
        expr: streamnb_finding{kind=~"class_.+"} > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "In {{ $labels.name }}, {{ $labels.kind }}: {{ $labels.subject }}"

      - alert: StreamnbTenantFailing
        expr: streamnb_finding{kind="tenant_failing"} > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A tenant of {{ $labels.name }} gets mostly wrong answers. The dashboard names it.

      - alert: StreamnbPredictionsShifted
        expr: streamnb_drift_active{kind!="error"} > 0
        labels: {severity: warning}
        annotations:
          summary: The predictions of {{ $labels.name }} have shifted in their {{ $labels.kind }}.

      - alert: StreamnbBelowBaseline
        expr: streamnb_finding{kind="below_baseline"} > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Always giving one answer would beat the model {{ $labels.name }}.

      - alert: StreamnbKeysNearCap
        expr: streamnb_model_keys / streamnb_model_max_keys > 0.8
        labels: {severity: info}
        annotations:
          summary: The model {{ $labels.name }} is near --max-keys, at which it evicts its rarest keys.
