apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      containers:
        - name: streamnb
          env:
            - {name: STREAMNB_HEALTH_HOST, value: 0.0.0.0}
            - {name: STREAMNB_HEALTH_PORT, value: "8080"}
          ports:
            - {name: health, containerPort: 8080}
          # A rollout goes on once the new worker is in its group.
          readinessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 5
            timeoutSeconds: 5
          # Ten minutes. It also fails while the broker is down, which a restart would not mend.
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 20
            timeoutSeconds: 5
            failureThreshold: 30
