# The autoscalers set the replicas. Memory follows the size of the model, and a learner needs double.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamnb-learner
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: learner}
  template:
    metadata:
      labels: {app.kubernetes.io/component: learner}
    spec:
      containers:
        - name: streamnb
          command: [python, consumers/learner.py]
          resources:
            requests: {cpu: 500m, memory: 2Gi}
            limits: {cpu: "2", memory: 2Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamnb-scorer
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: scorer}
  template:
    metadata:
      labels: {app.kubernetes.io/component: scorer}
    spec:
      containers:
        - name: streamnb
          command: [python, consumers/scorer.py, --await-labels]
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {cpu: "2", memory: 1Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamnb-joiner
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: joiner}
  template:
    metadata:
      labels: {app.kubernetes.io/component: joiner}
    spec:
      containers:
        - name: streamnb
          command: [python, consumers/joiner.py]
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {cpu: "2", memory: 1Gi}
          volumeMounts:
            - {name: state, mountPath: /app/streamnb.state}
      volumes:
        # A new pod rebuilds these files from the broker.
        - name: state
          emptyDir: {sizeLimit: 20Gi}
