# A coordinator and three workers.
#
# UNTESTED ON A REAL CLUSTER. A test holds the flags, variables, ports and probes against weir itself, but no
# Kubernetes has read this file. docs/cluster.md says what to prepare: the image, the secret and shared storage.

apiVersion: v1
kind: ConfigMap
metadata:
  name: weir
data:
  WEIR_HTTP: "0.0.0.0:8080"
  WEIR_GOSSIP: "0.0.0.0:7946"
  WEIR_RPC: "0.0.0.0:7947"
  # The container is also charged for socket buffers, page tables and unwritten spill pages.
  WEIR_MEMORY: 768MiB
  WEIR_THREADS: "2"
  # Below the volume's size, so that a query fails before its pod is evicted.
  WEIR_SPILL_LIMIT: 16GiB
  WEIR_SPILL_DIR: /spill
  TMPDIR: /spill
  WEIR_ALLOW_PATH: /data
  WEIR_WAREHOUSE: /warehouse
  WEIR_DRAIN_TIMEOUT: 30s
  WEIR_LOG_FORMAT: json
---
# Every node must see the data and the warehouse at the same path, on a file system that has flock.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: weir-shared
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 100Gi
---
# For clients.
apiVersion: v1
kind: Service
metadata:
  name: weir
spec:
  selector: {app.kubernetes.io/name: weir, app.kubernetes.io/component: coordinator}
  ports:
    - {name: http, port: 8080, targetPort: http}
    - {name: postgres, port: 5432, targetPort: postgres}
---
# For workers to join. It has no address of its own, since gossip is between pods.
apiVersion: v1
kind: Service
metadata:
  name: weir-gossip
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: weir, app.kubernetes.io/component: coordinator}
  ports:
    - {name: gossip, port: 7946, targetPort: gossip}
    - {name: gossip-udp, port: 7946, targetPort: gossip-udp, protocol: UDP}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: weir-coordinator
spec:
  replicas: 1 # a cluster has one coordinator
  serviceName: weir-gossip
  selector:
    matchLabels: {app.kubernetes.io/name: weir, app.kubernetes.io/component: coordinator}
  # SQLite's log needs a local file system, so the catalog and the checkpoints are not on the shared one.
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 1Gi
  template:
    metadata:
      labels: {app.kubernetes.io/name: weir, app.kubernetes.io/component: coordinator}
    spec:
      terminationGracePeriodSeconds: 45 # above WEIR_DRAIN_TIMEOUT
      automountServiceAccountToken: false
      enableServiceLinks: false # their variables would start with WEIR_ too
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: spill, emptyDir: {sizeLimit: 20Gi}}
        - {name: shared, persistentVolumeClaim: {claimName: weir-shared}}
      containers:
        - name: weir
          image: weir:local
          args: [coordinator, "--pg=0.0.0.0:5432", "--catalog=sqlite:/state/catalog.db", --streams-dir=/state/streams]
          envFrom:
            - configMapRef: {name: weir}
          env:
            - {name: WEIR_ADVERTISE, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: WEIR_SECRET, valueFrom: {secretKeyRef: {name: weir, key: secret}}}
            - {name: WEIR_TOKEN, valueFrom: {secretKeyRef: {name: weir, key: token}}}
          resources:
            requests: {cpu: "2", memory: 1Gi, ephemeral-storage: 20Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 5, timeoutSeconds: 5}
          ports:
            - {name: http, containerPort: 8080}
            - {name: gossip, containerPort: 7946}
            - {name: gossip-udp, containerPort: 7946, protocol: UDP}
            - {name: rpc, containerPort: 7947}
            - {name: postgres, containerPort: 5432}
          volumeMounts:
            - {name: spill, mountPath: /spill}
            - {name: shared, mountPath: /data, subPath: data}
            - {name: shared, mountPath: /warehouse, subPath: warehouse}
            - {name: state, mountPath: /state}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: weir-worker
spec:
  replicas: 3
  selector:
    matchLabels: {app.kubernetes.io/name: weir, app.kubernetes.io/component: worker}
  template:
    metadata:
      labels: {app.kubernetes.io/name: weir, app.kubernetes.io/component: worker}
    spec:
      terminationGracePeriodSeconds: 45 # above WEIR_DRAIN_TIMEOUT
      automountServiceAccountToken: false
      enableServiceLinks: false # their variables would start with WEIR_ too
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - {name: spill, emptyDir: {sizeLimit: 20Gi}}
        - {name: shared, persistentVolumeClaim: {claimName: weir-shared}}
      containers:
        - name: weir
          image: weir:local
          args: [worker, "--join=weir-gossip:7946"]
          envFrom:
            - configMapRef: {name: weir}
          env:
            - {name: WEIR_ADVERTISE, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: WEIR_SECRET, valueFrom: {secretKeyRef: {name: weir, key: secret}}}
            - {name: WEIR_TOKEN, valueFrom: {secretKeyRef: {name: weir, key: token}}}
          resources:
            requests: {cpu: "2", memory: 1Gi, ephemeral-storage: 20Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 5, timeoutSeconds: 5}
          ports:
            - {name: http, containerPort: 8080}
            - {name: gossip, containerPort: 7946}
            - {name: gossip-udp, containerPort: 7946, protocol: UDP}
            - {name: rpc, containerPort: 7947}
          volumeMounts:
            - {name: spill, mountPath: /spill}
            - {name: shared, mountPath: /data, subPath: data}
            - {name: shared, mountPath: /warehouse, subPath: warehouse}
