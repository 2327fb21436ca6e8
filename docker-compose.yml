# A Greenroom cluster on one machine. docs/guides/cluster.md lists the variables, which .env can hold too.
# It keeps to what both Compose 1.29 and current Compose accept.

x-role: &role
  pull_policy: never  # The images are built here, so no registry is asked for them.
  # Only until the entry point has seen who owns the mounted folders. It then becomes that user.
  user: "0:0"
  cap_drop: [ALL]
  cap_add: [CHOWN, DAC_OVERRIDE, SETGID, SETUID]
  security_opt: ["no-new-privileges:true"]
  restart: on-failure
  stop_grace_period: 70s  # An env has a minute to close.
  extra_hosts: ["host.docker.internal:host-gateway"]
  volumes:
    - &project {type: bind, source: "${GREENROOM_PROJECT:-.}", target: /project, read_only: true}
    - secrets:/secrets
    - cache:/cache

x-environment: &environment
  GREENROOM_SECRETS: /secrets
  GREENROOM_TOKEN_FILE: /secrets/token
  # A variable with no value is passed on only if it is set.
  GREENROOM_TOKEN:
  GREENROOM_SIM_TOKEN:

x-worker-build: &worker-build
  context: .
  dockerfile: deploy/Dockerfile
  args:
    FLAVOUR: ${GREENROOM_WORKER_IMAGE:-light}
    # Compose 1.29 passes a build argument that has no value as an empty one, over the Dockerfile's default.
    PYTHON_IMAGE: &python-image ${PYTHON_IMAGE:-python:3.11-slim-bookworm}

services:
  redis:
    image: greenroom-redis
    pull_policy: never
    build:
      context: deploy/redis
      args:
        REDIS_IMAGE: ${REDIS_IMAGE:-redis:7.2-alpine}
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: on-failure
    volumes: ["secrets:/secrets"]

  learner:
    <<: *role
    image: greenroom-learner:cpu
    build:
      <<: *worker-build
      args:
        FLAVOUR: cpu
        PYTHON_IMAGE: *python-image
    command:
      - learner
      - ${GREENROOM_TARGET:-/opt/greenroom/demo.toml}
      - --listen
      - 0.0.0.0:7000
      - --out
      - /runs
      - --resume-or-new
    environment:
      <<: *environment
      GREENROOM_ARGS: ${GREENROOM_ARGS:-}
      GREENROOM_WORKER_IMAGE: ${GREENROOM_WORKER_IMAGE:-light}
      # As the host names them: for messages, and so that `greenroom eval` there finds the env.
      GREENROOM_HOST_RUNS: ${GREENROOM_RUNS:-./runs}
      GREENROOM_HOST_PROJECT: ${GREENROOM_PROJECT:-.}
      GREENROOM_HOST_SCALE: greenroom scale N
      # For the setting `trackers`.
      WANDB_API_KEY:
      WANDB_BASE_URL:
      WANDB_ENTITY:
      WANDB_PROJECT:
      WANDB_NAME:
      WANDB_RUN_GROUP:
      WANDB_TAGS:
      WANDB_MODE:
      MLFLOW_TRACKING_URI:
      MLFLOW_EXPERIMENT_NAME:
      MLFLOW_EXPERIMENT_ID:
      MLFLOW_TRACKING_TOKEN:
      MLFLOW_TRACKING_USERNAME:
      MLFLOW_TRACKING_PASSWORD:
      GREENROOM_TRACKER_SECONDS:
    volumes:
      - *project
      - secrets:/secrets
      - cache:/cache
      - ${GREENROOM_RUNS:-./runs}:/runs
    ports: ["${GREENROOM_LISTEN:-127.0.0.1:}:7000"]
    labels: {greenroom.learner: "127.0.0.1:7000"}
    restart: on-failure:3  # Bad settings do not get better.
    depends_on: [redis]

  # Workers stay for the next run, because one that exits would end `up --exit-code-from learner` early.
  actor:
    <<: *role
    image: greenroom-actor:${GREENROOM_WORKER_IMAGE:-light}
    build: *worker-build
    command: [actor, --learner, "learner:7000", --stay]
    environment:
      <<: *environment
      GREENROOM_ACTOR_ARGS: ${GREENROOM_ACTOR_ARGS:-}
    labels: {greenroom.learner: "learner:7000"}
    deploy:
      replicas: ${GREENROOM_ACTORS:-2}

  evaluator:
    <<: *role
    image: greenroom-evaluator:${GREENROOM_WORKER_IMAGE:-light}
    build: *worker-build
    command: [evaluator, --learner, "learner:7000", --stay]
    environment: *environment

  simulator:
    <<: *role
    image: greenroom-simulator:${GREENROOM_WORKER_IMAGE:-light}
    build: *worker-build
    command: [simulator, --listen, "0.0.0.0:7100"]
    environment:
      <<: *environment
      GREENROOM_SIMULATOR: ${GREENROOM_SIMULATOR:-CartPole-v1}
    ports:
      - ${GREENROOM_SIM_LISTEN:-127.0.0.1:}:7100
      - ${GREENROOM_SIM_ATTACH:-127.0.0.1:}:7101

  # The live page. `docker-compose port report 8000` prints its address.
  report:
    <<: *role
    image: greenroom-report:report
    build:
      <<: *worker-build
      args:
        FLAVOUR: report
        PYTHON_IMAGE: *python-image
    command: [report, /runs, --serve, "0.0.0.0:8000"]
    environment:
      GREENROOM_SECRETS: /secrets
      GREENROOM_HOST_REPORT: "${GREENROOM_REPORT:-127.0.0.1:}"  # Beyond loopback, the page asks for a token.
    volumes:
      - *project
      - secrets:/secrets
      - cache:/cache
      - ${GREENROOM_RUNS:-./runs}:/runs:ro
    ports: ["${GREENROOM_REPORT:-127.0.0.1:}:8000"]
    cpu_shares: 512  # Half of the others', when cores are short. With less, its health check starves.

  tensorboard:
    <<: *role
    profiles: [tensorboard]
    image: greenroom-tensorboard:tensorboard
    build:
      <<: *worker-build
      args:
        FLAVOUR: tensorboard
        PYTHON_IMAGE: *python-image
    command: [tensorboard, --logdir, /runs, --host, 0.0.0.0, --load_fast, "false"]
    volumes:
      - *project
      - ${GREENROOM_RUNS:-./runs}:/runs:ro
    ports: ["${GREENROOM_TENSORBOARD:-127.0.0.1:6006}:6006"]

volumes:
  secrets:
  cache:
