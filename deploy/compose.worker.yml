# Actors on a further machine, for a learner elsewhere. Paths are relative to the repository's root.
#
#   docker-compose --env-file .env -f deploy/compose.worker.yml up
#
# For TLS, GREENROOM_TLS is a folder inside the project, named from there, that holds ca.crt.

services:
  actor:
    extends: {file: ../docker-compose.yml, service: actor}
    # The learner's Redis is not published, so weights come on the gRPC stream.
    command: [actor, --learner, "${GREENROOM_LEARNER:?name the learner as host:port}", --redis, none, --stay]
    environment:
      GREENROOM_TOKEN: ${GREENROOM_TOKEN:?give the learner's token}
      GREENROOM_TLS: ${GREENROOM_TLS:-}
      GREENROOM_TLS_NAME:
      GREENROOM_SIM_TLS:
    labels: {greenroom.learner: "${GREENROOM_LEARNER}"}

volumes:
  secrets:
  cache:
