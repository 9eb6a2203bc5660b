# A standing scheduler and its workers, with TLS. Keep the store and the results in object storage.
#   cluster/make-certificate.sh
#   OWNER=$(id -u) docker compose -f cluster/compose.yaml up --build --scale worker=4
#   daskspk run CONFIG --cluster cluster/scheduler.toml --store s3://BUCKET/store
x-node: &node
  build: { context: .., dockerfile: cluster/Dockerfile }
  user: ${OWNER:-1000}  # who may read the key
  volumes: ["./tls:/tls:ro"]
  restart: unless-stopped

services:
  scheduler:
    <<: *node
    command: >-
      dask scheduler --protocol tls --dashboard-address 127.0.0.1:8787
      --tls-ca-file /tls/tls.crt --tls-cert /tls/tls.crt --tls-key /tls/tls.key
    ports: ["127.0.0.1:8786:8786"]
  worker:
    <<: *node
    command: >-
      dask worker tls://scheduler:8786 --nthreads 1 --memory-limit 4GB
      --dashboard-address 127.0.0.1:0 --preload daskspk.engine.dask.preload
      --tls-ca-file /tls/tls.crt --tls-cert /tls/tls.crt --tls-key /tls/tls.key
    environment: [AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_ENDPOINT_URL, AWS_DEFAULT_REGION]
    depends_on: [scheduler]
