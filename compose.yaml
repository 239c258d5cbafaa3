# Loads the samples into a MinIO, and shows three rows:
#
#   docker compose run --rm scan
#   docker compose down

x-lakemerge: &lakemerge
  build: .
  environment:
    AWS_ENDPOINT_URL: http://minio:9000
    AWS_ACCESS_KEY_ID: minioadmin
    AWS_SECRET_ACCESS_KEY: minioadmin

services:
  # MinIO's makers no longer publish images, so this takes conda-forge's build, as the tests do.
  # Its keys are the well-known ones, so it has no port outside the network of these services.
  minio:
    build:
      dockerfile_inline: |
        FROM mambaorg/micromamba:2
        RUN micromamba install --yes --name base --channel conda-forge minio-server
    working_dir: /tmp
    command: [bash, -c, "mkdir -p minio/lake && exec minio server minio --address :9000"]
    environment:
      MINIO_BROWSER: "off"
      MINIO_UPDATE: "off"
    healthcheck:
      test:
        - CMD
        - bash
        - -c
        - |
          exec 3<>/dev/tcp/127.0.0.1/9000  # the image has no curl
          printf 'GET /minio/health/cluster HTTP/1.0\r\nHost: minio\r\n\r\n' >&3
          grep -q '200 OK' <&3
      interval: 1s
      retries: 60

  load:
    <<: *lakemerge
    command: [load, "s3://lake/orders", testdata/orders]
    volumes:
      - ./testdata:/work/testdata:ro
    depends_on:
      minio: {condition: service_healthy}

  scan:
    <<: *lakemerge
    command: [scan, "s3://lake/orders", --limit, "3"]
    depends_on:
      load: {condition: service_completed_successfully}
