# An API with the proxy beside it in each pod. docs/deployment.md explains it.
# It needs Kubernetes 1.29, your two images, and a Secret named onceward with:
#
#   store        the URL of a PostgreSQL, MySQL or Redis server that all pods share
#   admin-token  16 or more characters, for metrics and the console
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app: orders}
  template:
    metadata:
      labels: {app: orders}
    spec:
      # --shutdown-delay (10s), the longest drain (80s), and 30s for the API to stop.
      terminationGracePeriodSeconds: 120
      # A Service named onceward would add ONCEWARD_ variables of its own.
      enableServiceLinks: false
      initContainers:
        # With this restartPolicy, the API starts before the proxy and is stopped after it has exited.
        # It should listen on 127.0.0.1:3000 alone, so that no client can go round the proxy.
        - name: api
          image: orders:1.0
          restartPolicy: Always
          readinessProbe:
            httpGet: {path: /health, port: 8080} # the API's own route, through the proxy
      containers:
        - name: onceward
          image: onceward:1.0
          args:
            - proxy
            - --upstream=http://127.0.0.1:3000
            - --listen=:8080
            - --admin=:9090
            - --name=orders
            - --shutdown-delay=10s
            - --log-format=json
          env:
            - name: ONCEWARD_STORE
              valueFrom:
                secretKeyRef: {name: onceward, key: store}
            - name: ONCEWARD_ADMIN_TOKEN
              valueFrom:
                secretKeyRef: {name: onceward, key: admin-token}
          ports:
            - {name: http, containerPort: 8080}
            - {name: admin, containerPort: 9090}
          startupProbe: # opening the store can take 30s
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 6 # it writes to the store, for up to --store-timeout
            failureThreshold: 3
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: orders
spec:
  selector: {app: orders}
  ports:
    - {name: http, port: 80, targetPort: http}
