# Gives the learner an NVIDIA GPU. The host needs the NVIDIA Container Toolkit.
#
#   docker-compose -f docker-compose.yml -f deploy/compose.gpu.yml up

services:
  learner:
    image: greenroom-learner:cuda
    build:
      args:
        FLAVOUR: cuda
    environment:
      # Otherwise it would train on the CPU when the GPU cannot be used. A later --device wins.
      GREENROOM_ARGS: --device cuda ${GREENROOM_ARGS:-}
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
