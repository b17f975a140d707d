# A coordinator and three workers. `make cluster-up` builds and starts them; see docs/cluster.md.

x-environment: &environment
  WEIR_SECRET: "${WEIR_SECRET:?set it, or run make cluster-up, which generates one in .env}"
  WEIR_TOKEN: "${WEIR_TOKEN:?set it, or run make cluster-up, which generates one in .env}"
  WEIR_HTTP: 0.0.0.0:8080
  WEIR_GOSSIP: 0.0.0.0:7946
  WEIR_RPC: 0.0.0.0:7947
  WEIR_ALLOW_PATH: /data
  WEIR_WAREHOUSE: /warehouse
  # The container is also charged for socket buffers, page tables, unwritten spill pages and the health check.
  WEIR_MEMORY: 192MiB
  WEIR_THREADS: "${WEIR_THREADS:-2}"

x-node: &node
  image: "${WEIR_IMAGE:-weir:local}"
  pull_policy: never
  user: "65532:65532"
  mem_limit: 256m
  memswap_limit: 256m # memory and swap together, so no swap
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  dns: 127.0.0.1 # the name of a node that is down is not asked for outside
  restart: on-failure
  stop_grace_period: 35s # above --drain-timeout
  environment: *environment
  healthcheck:
    test: [CMD, /weir, health, --ready]
    interval: 5s
    timeout: 5s
    retries: 3
    start_period: 30s

x-worker: &worker
  <<: *node
  depends_on: [coordinator]
  ports: ["127.0.0.1::8080"] # a free port, for /metrics

services:
  coordinator:
    <<: *node
    build: .
    command: coordinator --advertise coordinator
    ports: ["127.0.0.1:${WEIR_PORT:-8080}:8080"]
    volumes: ["${WEIR_DATA:-data}:/data", "warehouse:/warehouse", "coordinator-spill:/spill"]
  worker1:
    <<: *worker
    command: worker --join coordinator:7946 --advertise worker1
    volumes: ["${WEIR_DATA:-data}:/data:ro", "warehouse:/warehouse", "worker1-spill:/spill"]
  worker2:
    <<: *worker
    command: worker --join coordinator:7946 --advertise worker2
    volumes: ["${WEIR_DATA:-data}:/data:ro", "warehouse:/warehouse", "worker2-spill:/spill"]
  worker3:
    <<: *worker
    command: worker --join coordinator:7946 --advertise worker3
    volumes: ["${WEIR_DATA:-data}:/data:ro", "warehouse:/warehouse", "worker3-spill:/spill"]

volumes:
  data:
  warehouse:
  coordinator-spill:
  worker1-spill:
  worker2-spill:
  worker3-spill:
