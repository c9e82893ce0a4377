# retryd in front of a service: Service :80 -> retryd :8080 -> the service :3000.
# Needs Kubernetes 1.30 or later. Replace the two images, and the service's port and health path.
apiVersion: v1
kind: ConfigMap
metadata:
  name: app-retryd
data:
  retryd.ini: |
    [listen]
    address = :8080
    drain_timeout = 10s

    [upstream]
    url = http://127.0.0.1:3000

    ; These keep retryd within its container's memory.
    [limits]
    max_replay = 16MiB
    max_buffered = 64MiB
    max_connections = 1000

    [admin]
    address = :9901
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
spec:
  replicas: 2
  selector:
    matchLabels: {app: app}
  template:
    metadata:
      labels: {app: app}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9901"
    spec:
      # Both preStop hooks at once, then 15 s for the service's own shutdown, then drain_timeout.
      terminationGracePeriodSeconds: 35
      initContainers:
        # A native sidecar: it starts before the service and stops after it.
        - name: retryd
          image: registry.example.com/retryd:0.1.0
          restartPolicy: Always
          ports:
            - {name: proxy, containerPort: 8080}
            - {name: admin, containerPort: 9901}
          startupProbe:
            exec: {command: [/usr/bin/retryd, probe]}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 30
          readinessProbe:
            httpGet: {path: /readyz, port: 9901}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: 9901}
            timeoutSeconds: 5
          # Runs as the service's sleep begins. Routing moves only new connections, and SIGTERM comes
          # only once the service has gone, so this is what moves keep-alive clients to other pods.
          lifecycle:
            preStop:
              exec: {command: [/usr/bin/retryd, drain]}
          resources:
            requests: {cpu: 50m, memory: 32Mi}
            limits: {memory: 256Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: retryd, mountPath: /etc/retryd, readOnly: true}
      containers:
        - name: app
          image: registry.example.com/app:1.0.0
          # Asked directly: through retryd, retries would hide a sick service.
          readinessProbe:
            httpGet: {path: /healthz, port: 3000}
            periodSeconds: 2
          # The service must outlast the drain, and the new connections that are still routed here.
          lifecycle:
            preStop:
              sleep: {seconds: 10}
      volumes:
        - name: retryd
          configMap: {name: app-retryd}
---
apiVersion: v1
kind: Service
metadata:
  name: app
spec:
  selector: {app: app}
  ports:
    - {name: http, port: 80, targetPort: 8080}
