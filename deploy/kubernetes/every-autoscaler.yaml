apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: any
spec:
  minReplicas: 1
  maxReplicas: 3
  # Each change makes the group rebalance and restore, which itself adds lag for a moment.
  behavior:
    scaleUp: {stabilizationWindowSeconds: 120}
    scaleDown: {stabilizationWindowSeconds: 600}
