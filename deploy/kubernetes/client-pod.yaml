# A stock Python image that runs the module `app` from the channel prod. The image must have
# glibc 2.17 or later. It needs the secret modcast-client, with a read token (key "token") and
# the authority that signed the servers' certificate (key "ca.crt").
apiVersion: v1
kind: Pod
metadata:
  name: modcast-example
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  enableServiceLinks: false
  securityContext:
    runAsNonRoot: true
    runAsUser: 10001
    runAsGroup: 10001
    fsGroup: 10001
    seccompProfile: {type: RuntimeDefault}
  initContainers:
    - name: install
      image: registry.example.org/modcast
      command: [cp, -R, /opt/modcast/bin, /opt/modcast/libexec, /opt/modcast/share, /modcast]
      securityContext: &hardened
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: modcast, mountPath: /modcast}
  containers:
    - name: app
      image: python:3.13-slim
      command: [/modcast/bin/modcast, run, --, python, -m, app]
      env:
        - {name: MODCAST_SERVER, value: "modcast:7411"}
        - {name: MODCAST_CHANNEL, value: prod}
        - {name: MODCAST_TOKEN_FILE, value: /etc/modcast/token}
        - {name: MODCAST_CA_FILE, value: /etc/modcast/ca.crt}
        - {name: MODCAST_CACHE_DIR, value: /var/cache/modcast}
        - {name: MODCAST_CACHE_SIZE, value: 2GiB}
        # The agent ends with the container, and the cache with the pod.
        - {name: MODCAST_FLUSH_AT_EXIT, value: "1"}
      securityContext: *hardened
      volumeMounts:
        - {name: modcast, mountPath: /modcast, readOnly: true}
        - {name: client, mountPath: /etc/modcast, readOnly: true}
        - {name: cache, mountPath: /var/cache/modcast}
  volumes:
    - {name: modcast, emptyDir: {}}
    - {name: cache, emptyDir: {}}
    - name: client
      secret: {secretName: modcast-client, defaultMode: 0440}
