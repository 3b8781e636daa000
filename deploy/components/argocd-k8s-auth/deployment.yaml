apiVersion: apps/v1
kind: Deployment
metadata:
  name: sharder
  namespace: sharding-system
spec:
  template:
    spec:
      initContainers:
      - name: copy-argocd-k8s-auth
        image: argocd:v3.5.1
        # Argo CD is one static program that acts by its file's name. With -f, a second run can
        # replace a copy that is read-only.
        command: [cp, -f, /usr/local/bin/argocd, /plugins/argocd-k8s-auth]
        # For a ResourceQuota. They are within the sharder's own, so the pod asks for no more.
        resources:
          requests:
            cpu: 50m
            memory: 64Mi
          limits:
            memory: 512Mi
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
        terminationMessagePolicy: FallbackToLogsOnError
        volumeMounts:
        - name: plugins
          mountPath: /plugins
      containers:
      - name: sharder
        volumeMounts:
        - name: plugins
          mountPath: /plugins
          readOnly: true
      volumes:
      - name: plugins
        emptyDir: {}
