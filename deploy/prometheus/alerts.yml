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
        expr: >-
          sum by (name) (rate(streamnb_dead_letters_total[5m]))
          / (sum by (name) (rate(streamnb_dead_letters_total[5m]))
            + sum by (name) (rate(streamnb_examples_total[5m]) + rate(streamnb_predictions_total[5m])))
          > 0.01
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of the records of {{ $labels.name }} are refused.

      - alert: StreamnbAccuracyFell
        expr: streamnb_drift_active{kind="error"} + increase(streamnb_drifts_total{kind="error"}[15m]) > 0
        labels: {severity: critical}
        annotations:
          summary: The accuracy of {{ $labels.name }} has fallen.

      - alert: StreamnbPredictionsShifted
        expr: streamnb_drift_active{kind!="error"} > 0
        labels: {severity: warning}
        annotations:
          summary: The predictions of {{ $labels.name }} have shifted in their {{ $labels.kind }}.

      - alert: StreamnbBelowBaseline
        expr: streamnb_baseline_accuracy - streamnb_accuracy > 0.02
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Always giving one answer would beat the model {{ $labels.name }}.

      - alert: StreamnbKeysNearCap
        expr: streamnb_model_keys / streamnb_model_max_keys > 0.8
        labels: {severity: info}
        annotations:
          summary: The model {{ $labels.name }} is near --max-keys, at which it evicts its rarest keys.
