# What the soak changes in docker-compose.yml.

x-node: &node
  healthcheck:
    interval: 20s # each check starts a process, and takes more CPU than the idle node

services:
  coordinator:
    <<: *node
    environment:
      WEIR_PG: 0.0.0.0:5432
      # With the default of 15 minutes, abandoned results would pile up for half of the run.
      WEIR_KEEP_RESULTS: 20s
    ports: ["127.0.0.1::5432"]
  worker1: *node
  worker2: *node
  worker3: *node
