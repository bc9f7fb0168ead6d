# Three servers on a PostgreSQL that is run elsewhere. Each pod has its own HAProxy, so no token
# crosses the network in the clear, and only loopback is trusted to name a host's address.
#
# It needs the secrets modcast-database (key "url") and modcast-tls (of type kubernetes.io/tls).
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: modcast
spec:
  # One after another, so that it is modcast-0 that creates the store, and has admin.token.
  replicas: 3
  serviceName: modcast-pods
  selector:
    matchLabels: {app.kubernetes.io/name: modcast}
  volumeClaimTemplates:
    # For 10GiB of ready-made downloads, and for `modcast backup`, which builds a whole copy of
    # the store here. Enlarge it for a store of over 40GiB.
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 50Gi}
  template:
    metadata:
      labels: {app.kubernetes.io/name: modcast}
    spec:
      automountServiceAccountToken: false
      # A service named modcast would otherwise set MODCAST_* variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: modcast}
      containers:
        - name: server
          image: modcast
          args:
            - --listen=127.0.0.1:7421
            # The kubelet's probes come to the pod's address.
            - --http=0.0.0.0:7422
            - --plaintext
            - --drain-time=3s
            - --trusted-proxy=127.0.0.1/32
            - --bundle-cache-size=10GiB
            - --log-json
          env:
            - name: MODCAST_DATABASE
              valueFrom:
                secretKeyRef: {name: modcast-database, key: url}
          ports:
            - {name: probes, containerPort: 7422}
          # A restart does not bring a database back, so only readiness asks after it.
          startupProbe:
            httpGet: {path: /livez, port: probes}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /livez, port: probes}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /healthz, port: probes}
            periodSeconds: 2
            timeoutSeconds: 3
            # A pod that is not ready refuses connections, and clients do not wait for that to
            # end. Through a failover they should get HAProxy's 503, which they do wait out.
            failureThreshold: 10
          lifecycle: &after-the-service-has-let-go
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: "1", memory: 1Gi}
          securityContext: &hardened
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/modcast}
        - name: haproxy
          image: haproxy:2.6
          env:
            - {name: PROXY_CERT, value: /etc/modcast/tls.pem}
            - {name: PROXY_NOT_ROOT, value: "1"}
            - {name: PROXY_SERVER_1, value: 127.0.0.1}
            - {name: PROXY_GRPC_PORT, value: "7421"}
            - {name: PROXY_HTTP_PORT, value: "7422"}
          ports:
            - {name: grpc, containerPort: 7411}
            - {name: dashboard, containerPort: 7412}
          readinessProbe:
            tcpSocket: {port: grpc}
            periodSeconds: 2
          livenessProbe:
            tcpSocket: {port: grpc}
          lifecycle: *after-the-service-has-let-go
          resources:
            requests: {cpu: 500m, memory: 512Mi}
          securityContext: *hardened
          volumeMounts:
            - {name: haproxy, mountPath: /usr/local/etc/haproxy, readOnly: true}
            - {name: tls, mountPath: /etc/modcast, readOnly: true}
      volumes:
        - name: haproxy
          configMap: {name: modcast-haproxy}
        - name: tls
          secret:
            secretName: modcast-tls
            defaultMode: 0440
            # HAProxy looks for a key beside its certificate, under this name.
            items:
              - {key: tls.crt, path: tls.pem}
              - {key: tls.key, path: tls.pem.key}
---
apiVersion: v1
kind: Service
metadata:
  name: modcast
spec:
  # For hosts outside the cluster, make this a LoadBalancer with externalTrafficPolicy: Local,
  # which keeps their addresses.
  selector: {app.kubernetes.io/name: modcast}
  ports:
    - {name: grpc, port: 7411, targetPort: grpc}
---
# Each pod by name, for Prometheus and for the dashboard, whose sign-in holds on one server.
apiVersion: v1
kind: Service
metadata:
  name: modcast-pods
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: modcast}
  ports:
    - {name: dashboard, port: 7412, targetPort: dashboard}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: modcast
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: modcast}
---
# Other pods reach a server only through its HAProxy.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: modcast
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: modcast}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7411}, {port: 7412}]
