# PostgreSQL, two servers and HAProxy, on one machine. README.md has the steps.
name: modcast

x-hardened: &hardened
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-server: &server
  <<: *hardened
  build: {context: .., dockerfile: deploy/Dockerfile}
  command:
    - --listen=0.0.0.0:7411
    - --http=0.0.0.0:7412
    - --plaintext
    - --drain-time=3s
    - --trusted-proxy=172.29.74.2/32
  environment:
    MODCAST_DATABASE: postgresql://modcast@postgres/modcast
    PGPASSWORD: ${POSTGRES_PASSWORD:?put it in deploy/.env}
  depends_on:
    postgres: {condition: service_healthy}
  networks: [servers, database]
  stop_grace_period: 45s

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: modcast
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put it in deploy/.env}
    healthcheck:
      # Over TCP, since only the socket answers while the image sets the database up.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=modcast]
      interval: 2s
      retries: 30
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [database]

  server1:
    <<: *server
    volumes: ["server1:/var/lib/modcast"]
    healthcheck:
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/7411"]
      interval: 2s
      retries: 30

  server2:
    <<: *server
    volumes: ["server2:/var/lib/modcast"]
    # So that it is server1 that creates the store, and has admin.token.
    depends_on:
      server1: {condition: service_healthy}

  haproxy:
    <<: *hardened
    image: haproxy:2.6
    environment:
      PROXY_CERT: /run/secrets/certificate
      PROXY_DNS: "1"
      PROXY_NOT_ROOT: "1"
      PROXY_SERVER_1: server1
      PROXY_SERVER_2: server2
    secrets: [certificate]
    volumes: ["./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    ports: ["7411:7411", "7412:7412"]
    ulimits: {nofile: 65536}
    stop_grace_period: 45s
    networks:
      outside: {}
      servers: {ipv4_address: 172.29.74.2}

networks:
  outside: {}
  database: {internal: true}
  servers:
    internal: true
    ipam:
      config: [{subnet: 172.29.74.0/24, ip_range: 172.29.74.128/25, gateway: 172.29.74.1}]

secrets:
  certificate: {file: tls/modcast.pem}

volumes:
  postgres: {}
  server1: {}
  server2: {}
