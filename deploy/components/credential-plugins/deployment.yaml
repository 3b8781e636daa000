apiVersion: apps/v1
kind: Deployment
metadata:
  name: sharder
  namespace: sharding-system
spec:
  template:
    spec:
      containers:
      - name: sharder
        env:
        - name: ALLOWED_SERVERS
          valueFrom:
            configMapKeyRef:
              name: sharder-allowed-servers
              key: servers
        # Up to 12 plugins run at once, and count against the container's limit.
        resources:
          limits:
            memory: 1Gi
        # The whole folder: the kubelet never updates a subPath.
        volumeMounts:
        - name: providers
          mountPath: /etc/sharder/providers
          readOnly: true
      volumes:
      - name: providers
        configMap:
          name: sharder-providers
