# `proofbox serve`, with its keys and records on a volume. Put in the two images and the repository.
apiVersion: v1
kind: Namespace
metadata:
  name: proofbox
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: proofbox, namespace: proofbox}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: proofbox, namespace: proofbox}
data:
  repository: https://git.example.com/team/project.git
  config.toml: |
    version = 1
    mode = "kubernetes"

    [kubernetes]
    namespace = "proofbox-sandboxes"
    image = "registry.example.com/project-toolchain:1"
---
apiVersion: v1
kind: Service
metadata: {name: proofbox, namespace: proofbox}
spec:
  selector: {app.kubernetes.io/name: proofbox}
  ports: [{name: http, port: 7420}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: proofbox, namespace: proofbox}
spec:
  # One server has a repository.
  replicas: 1
  serviceName: proofbox
  selector:
    matchLabels: {app.kubernetes.io/name: proofbox}
  template:
    metadata:
      labels: {app.kubernetes.io/name: proofbox}
    spec:
      serviceAccountName: proofbox
      enableServiceLinks: false
      # The first process then reaps orphans.
      shareProcessNamespace: true
      securityContext:
        runAsNonRoot: true
        runAsUser: 65534
        runAsGroup: 65534
        fsGroup: 65534
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: proofbox
          image: registry.example.com/proofbox:1
          # The default branch follows the forge's, for as long as nothing has landed here that the forge lacks.
          command:
            - /bin/sh
            - -ec
            - |
              [ -d /state/project.git ] || { rm -rf /state/new; git clone --bare --single-branch "$REPOSITORY" /state/new; mv /state/new /state/project.git; }
              cd /state/project.git
              branch=$(git symbolic-ref --short HEAD)
              git config proofbox.target "$branch"
              while sleep 30; do git fetch --quiet origin "$branch:$branch" || true; done &
              exec proofbox serve --listen 0.0.0.0:7420 --host proofbox.proofbox --host proofbox.proofbox.svc
          env:
            - {name: HOME, value: /state/home}
            - {name: XDG_CONFIG_HOME, value: /config}
            - {name: REPOSITORY, valueFrom: {configMapKeyRef: {name: proofbox, key: repository}}}
          # Tokens for the forge and the models, and the webhook's secret.
          envFrom: [{secretRef: {name: proofbox, optional: true}}]
          ports: [{name: http, containerPort: 7420}]
          readinessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 3}
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: config, mountPath: /config/proofbox}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: proofbox}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata: {name: state}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 50Gi}}
