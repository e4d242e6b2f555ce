# A cluster of three nodes. docs/guides/production.md explains the settings, and adds TLS.
# Set the brokers, the lake and the image, and make the secret first:
#   kubectl create secret generic frazil --from-literal ADMIN_SECRET=… --from-literal PROMETHEUS_SECRET=…
# The lake's credentials go there too, unless the pods have an identity of their own.
apiVersion: v1
kind: ConfigMap
metadata: {name: frazil}
data:
  frazil.yaml: |
    brokers: [kafka:9092]
    lake: s3://acme-lake/frazil?region=eu-west-1
    cluster: prod
    memory_limit: 2GiB
    sql_max_queries: 2
    sql_listen: 0.0.0.0:5433
    redis_listen: 0.0.0.0:6380
    flight_listen: 0.0.0.0:8815
    log_format: json
    auth:
      clients:
        - {id: admin, secret: "${ADMIN_SECRET}", read: ["*"], admin: true}
        - {id: prometheus, secret: "${PROMETHEUS_SECRET}", monitor: true}
---
apiVersion: v1
kind: Service
metadata: {name: frazil}
spec:
  selector: {app: frazil}
  ports:
    - {name: http, port: 8181}
    - {name: sql, port: 5433}
    - {name: redis, port: 6380}
    - {name: flight, port: 8815}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: frazil}
spec:
  serviceName: frazil
  replicas: 3
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: frazil}
  template:
    metadata:
      labels: {app: frazil}
    spec:
      enableServiceLinks: false # or the service's address would arrive as FRAZIL_* variables
      terminationGracePeriodSeconds: 45
      securityContext: {runAsNonRoot: true, fsGroup: 65532}
      containers:
        - name: frazil
          image: frazil
          args: [serve, --config, /etc/frazil/frazil.yaml]
          envFrom: [{secretRef: {name: frazil}}]
          ports: [{name: http, containerPort: 8181}]
          readinessProbe: {httpGet: {path: /readyz, port: http}}
          startupProbe: {httpGet: {path: /healthz, port: http}, failureThreshold: 60}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {memory: 4Gi} # memory_limit, and 900 MiB for each query
          securityContext: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: config, mountPath: /etc/frazil}
      volumes: [{name: config, configMap: {name: frazil}}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 50Gi}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: frazil}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: frazil}
