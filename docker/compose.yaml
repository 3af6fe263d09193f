# Name the service: `docker compose -f docker/compose.yaml up jetson`.
services:
  jetson:
    profiles: [jetson]
    build:
      context: ..
      dockerfile: docker/Dockerfile.jetson
      args:
        BASE: ${JETPACK_IMAGE:-nvcr.io/nvidia/l4t-jetpack:r36.4.0}
    command: [run, "csi://0", --budget, 5ms]
    runtime: nvidia
    group_add: [video, "${RENDER_GID:-104}"] # the host's `getent group render`
    devices: [/dev/video0]
    volumes:
      - /tmp/argus_socket:/tmp/argus_socket # the CSI camera's daemon
      - engines:/var/cache/cbof
    restart: unless-stopped
    stop_grace_period: 20s
    logging: &bounded-log
      driver: local

  cpu:
    profiles: [cpu]
    build:
      context: ..
      dockerfile: docker/Dockerfile.cpu
    command: [run, /dev/video0, --budget, 5ms]
    devices: [/dev/video0]
    restart: unless-stopped
    stop_grace_period: 20s
    logging: *bounded-log

  train:
    profiles: [train]
    build:
      context: ..
      dockerfile: docker/Dockerfile.train
    command: [train, /data, --out, runs/model]
    volumes:
      - ${CBOF_TRAINING_DATA:-../data}:/data:ro
      - runs:/home/cbof

volumes:
  engines:
  runs:
