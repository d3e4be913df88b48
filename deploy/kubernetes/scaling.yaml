# One more copy for each 50,000 offsets of lag, as the monitor reports it. Until an adapter serves
# that metric, each service stays at one copy.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: streamnb-learner
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: streamnb-learner}
  metrics:
    - type: External
      external:
        metric:
          name: streamnb_lag
          selector:
            matchLabels: {service: learner}
        target: {type: AverageValue, averageValue: 50k}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: streamnb-scorer
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: streamnb-scorer}
  metrics:
    - type: External
      external:
        metric:
          name: streamnb_lag
          selector:
            matchLabels: {service: scorer}
        target: {type: AverageValue, averageValue: 50k}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: streamnb-joiner
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: streamnb-joiner}
  metrics:
    - type: External
      external:
        metric:
          name: streamnb_lag
          selector:
            matchLabels: {service: joiner}
        target: {type: AverageValue, averageValue: 50k}
