# Encrypts every gRPC link with the certificate in the folder GREENROOM_TLS.
#
#   docker-compose -f docker-compose.yml -f deploy/compose.tls.yml up

x-tls: &tls
  environment:
    GREENROOM_TLS: /tls
    GREENROOM_TLS_NAME:
    GREENROOM_SIM_TLS:  # Set it to nothing for a simulator that has no TLS.
  volumes:
    - type: bind
      source: ${GREENROOM_TLS:?name the folder that holds tls.crt and tls.key}
      target: /tls
      read_only: true

services:
  learner: *tls
  actor: *tls
  evaluator: *tls
  simulator: *tls
