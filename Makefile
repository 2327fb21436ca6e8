PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
NATIVE := core/greenroom_core/network/native
INSTALLED_FROM := pyproject.toml constraints.txt $(wildcard $(NATIVE)/*.[ch])
SUDO := $(shell [ "$$(id -u)" = 0 ] || echo sudo)

.PHONY: demo campaign soak fuzz test test-cluster images offline-images lint results proto docs tools redis
.PHONY: test-lowest test-lowest-all test-gpu test-sumo bench-gpu results-slow results-sac bench-sac-updates
.PHONY: bench bench-advice bench-growth bench-scale bench-simulators bench-slow-simulator bench-cluster bench-serve
.PHONY: test-simulators test-fmu test-jsbsim test-unity results-simulators
.PHONY: test-batched bench-batched test-trackers results-curriculum bench-autoscale
.PHONY: wheels bench-first-run gpu-check test-kubernetes

# The demo needs no torch, so it makes do with the light install unless the full one is there.
demo: $(or $(wildcard .venv/base),.venv/light)
	PYTHONDONTWRITEBYTECODE= $(BIN)/greenroom train CartPole-v1 --target-return 475

campaign: .venv/dev tools
	PYTHONPATH=tests $(BIN)/python -m campaign $(ARGS)

soak: .venv/base tools
	$(BIN)/python benchmarks/soak.py $(ARGS)

fuzz: .venv/dev
	$(BIN)/python -m pip install --quiet atheris
	PYTHONPATH=tests OPENBLAS_NUM_THREADS=1 $(BIN)/python -m fuzz $(or $(ARGS),60)

# Many tests wait, so it takes three at a time to keep two cores busy.
test: .venv/dev tools
	$(BIN)/python -m pytest --numprocesses 3 --dist worksteal $(ARGS)

# Many tests wait for containers, so two run at a time.
test-cluster: .venv/dev .tools/installed
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal tests/cluster $(ARGS)

# It starts a real node, which needs root.
test-kubernetes: .venv/dev .tools/node/installed tools
	$(BIN)/python -m pytest tests/cluster/on_a_node.py $(ARGS)

test-trackers: .venv/dev tools
	$(BIN)/python -m pytest tests/trackers $(ARGS)

test-gpu: .venv/dev
	$(BIN)/python -m pytest --numprocesses 2 -m gpu tests/gpu $(ARGS)

gpu-check: .venv/dev
	$(BIN)/python benchmarks/gpu_check.py --device $(or $(DEVICE),cuda) $(ARGS)

test-sumo: .venv/dev
	$(INSTALL) '.[sumo]'
	$(BIN)/python -m pytest tests/simulators/sumo $(ARGS)

test-fmu: .venv/dev .openmodelica/installed
	$(BIN)/python -m pip install --quiet --constraint constraints.txt pythonfmu3
	$(BIN)/python -m pytest tests/simulators/fmu $(ARGS)

test-jsbsim: .venv/dev
	$(BIN)/python -m pip install --quiet --constraint constraints.txt jsbsim
	$(BIN)/python -m pytest tests/simulators/jsbsim $(ARGS)

test-unity: .venv/dev .mlagents/installed tools
	$(BIN)/python -m pytest tests/simulators/unity $(ARGS)

test-batched: .venv/dev .mjlab/installed
	.mjlab/bin/python -m pytest tests/simulators/batched $(ARGS)

# Real simulators, which are too large or too slow for `make test`.
test-simulators: test-batched test-fmu test-jsbsim test-sumo test-unity
	$(BIN)/python -m pytest tests/cluster/real_simulators.py

# With the lowest versions that pyproject.toml allows. The second downloads torch twice, and runs every test.
test-lowest: .venv/dev $(BIN)/uv tools
	$(BIN)/python tests/lowest.py light $(ARGS)

test-lowest-all: .venv/dev $(BIN)/uv tools
	$(BIN)/python tests/lowest.py torch,onnx,minari,trackers $(ARGS)

wheels: | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt build
	$(BIN)/python -m build --outdir dist .
	$(BIN)/python -m build --outdir dist --wheel light

images:
	deploy/images.sh $(FLAVOURS)

offline-images:
	deploy/stand-in.sh
	PYTHON_IMAGE=greenroom-base REDIS_IMAGE=greenroom-base deploy/images.sh $(FLAVOURS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	@fresh=$$(mktemp -d); trap 'rm -rf "$$fresh"' EXIT; PYTHON=$(PYTHON) proto/generate.sh "$$fresh" && \
	for file in "$$fresh"/*; do \
	    cmp "$$file" "core/greenroom_core/wire/$${file##*/}" || { echo "Run make proto."; exit 1; }; \
	done

bench: .venv/bench
	$(BIN)/python benchmarks/compare.py $(ARGS)

bench-advice: .venv/base
	$(BIN)/python benchmarks/advice.py $(ARGS)

bench-first-run:
	$(PYTHON) benchmarks/first_run.py $(ARGS)

bench-growth: .venv/dev
	$(BIN)/python benchmarks/growth.py $(ARGS)

bench-scale: .venv/dev
	$(BIN)/python benchmarks/scale.py $(ARGS)

bench-simulators: .venv/base
	$(BIN)/python benchmarks/simulators.py $(ARGS)

bench-slow-simulator: .venv/bench
	$(BIN)/python benchmarks/slow_simulator.py $(ARGS)

bench-serve: .venv/base
	$(BIN)/python benchmarks/serve.py $(ARGS)

bench-batched: .venv/base
	$(BIN)/python benchmarks/batched.py $(ARGS)

bench-sac-updates: .venv/base
	$(BIN)/python benchmarks/sac_updates.py $(ARGS)

bench-gpu: .venv/dev .venv/bench
	PYTHONPATH=tests:tests/envs $(BIN)/python benchmarks/gpu.py $(ARGS)

bench-cluster: .venv/dev
	PYTHONPATH=tests:tests/cluster $(BIN)/python benchmarks/cluster.py $(ARGS)

bench-autoscale: .venv/dev
	PYTHONPATH=tests:tests/cluster $(BIN)/python benchmarks/autoscale.py $(ARGS)

results: .venv/bench
	$(INSTALL) '.[box2d,mujoco]'
	$(BIN)/python benchmarks/results.py $(ARGS)

results-sac: .venv/base
	$(INSTALL) '.[box2d,mujoco]'
	$(BIN)/python benchmarks/off_policy.py $(ARGS)

results-curriculum: .venv/base
	$(BIN)/python benchmarks/curriculum.py $(ARGS)

results-slow: .venv/base
	$(INSTALL) '.[box2d,mujoco]'
	$(BIN)/python benchmarks/slow_defaults.py $(ARGS)

results-simulators: .venv/dev
	$(BIN)/python -m pip install --quiet --constraint constraints.txt jsbsim libsumo sumo-rl
	$(BIN)/python benchmarks/real_simulators.py $(ARGS)

proto:
	PYTHON=$(PYTHON) proto/generate.sh

docs: .venv/base
	$(BIN)/python docs/settings_tables.py

# The tests run a real redis-server, compile the C example, make certificates, cut network links, and open
# a report in a browser. `redis` is another name for this target.
redis: tools
tools:
	@if command -v redis-server >/dev/null && command -v cc >/dev/null && command -v openssl >/dev/null && \
	    { [ "$$(uname)" != Linux ] || PATH="$$PATH:/usr/sbin:/sbin" command -v ip >/dev/null; }; then :; \
	elif command -v apt-get >/dev/null; then $(SUDO) apt-get update -qq && \
	    $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq redis-server gcc libc6-dev openssl iproute2; \
	elif command -v dnf >/dev/null; then $(SUDO) dnf install -y /usr/bin/redis-server gcc openssl iproute; \
	elif command -v pacman >/dev/null; then $(SUDO) pacman -S --noconfirm --needed redis gcc openssl iproute2; \
	elif command -v apk >/dev/null; then $(SUDO) apk add redis gcc musl-dev openssl iproute2 util-linux; \
	elif command -v brew >/dev/null; then brew install redis; \
	else echo "The tests need redis-server, openssl, ip and a C compiler. Install them, and run make test again."; exit 1; fi
	@for browser in chromium-headless-shell chromium chromium-browser google-chrome \
	    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"; do \
	    command -v "$$browser" >/dev/null && exit 0; done; \
	if command -v apt-get >/dev/null; then $(SUDO) apt-get update -qq && \
	    package=$$(apt-cache show chromium-headless-shell >/dev/null 2>&1 && echo chromium-headless-shell || echo chromium) && \
	    $(SUDO) env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $$package; \
	elif command -v dnf >/dev/null; then $(SUDO) dnf install -y --setopt=install_weak_deps=False chromium; \
	elif command -v pacman >/dev/null; then $(SUDO) pacman -S --noconfirm --needed chromium; \
	elif command -v apk >/dev/null; then $(SUDO) apk add chromium; \
	elif command -v brew >/dev/null; then brew install --cask google-chrome; \
	else echo "The tests need Chromium or Chrome. Install one, and run make test again."; exit 1; fi

# The cluster tests run current Compose beside the machine's own, and a real Kubernetes control plane.
.tools/installed: | .venv/dev
	$(BIN)/python deploy/conda_env.py .tools docker-compose etcd kubernetes-client kubernetes-server
	@touch $@

.tools/node/installed: | .tools/installed
	$(BIN)/python deploy/conda_env.py .tools/node cni-plugins coredns kubernetes-node
	@touch $@

# mjlab pins another MuJoCo. So it gets an environment of its own, which sees the packages of .venv after its own.
.mjlab/installed: | .venv/dev
	$(BIN)/python -m venv --clear --without-pip .mjlab
	$(BIN)/python -c 'import site; print("import site; site.addsitedir(%r)" % site.getsitepackages()[0])' \
	    > "$$(.mjlab/bin/python -c 'import site; print(site.getsitepackages()[0])')/main.pth"
	.mjlab/bin/python -m pip install --quiet --no-warn-conflicts mjlab==1.6.1
	@touch $@

.openmodelica/installed: | .venv/dev
	$(BIN)/python deploy/conda_env.py .openmodelica omcompiler
	@touch $@

# ML-Agents' own trainer, which needs an old Python.
.mlagents/installed: | .venv/dev
	$(BIN)/python deploy/conda_env.py .mlagents python=3.10.12 pip pytorch-cpu=2.1 numpy=1.23.5 'setuptools<80'
	.mlagents/bin/python -m pip install --quiet mlagents==1.1.0
	@touch $@

# The C code is compiled meanwhile, on another core. The install then finds it.
$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Greenroom needs Python 3.11 or later. Try: make PYTHON=python3.12 ...")'
	$(PYTHON) -c 'import runpy; runpy.run_path("$(NATIVE)/library.py")["build"]()' & $(PYTHON) -m venv .venv && wait

$(BIN)/uv: | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt uv

# Compiling every module would double pip's time. The demo keeps the bytecode of those that it imports.
.venv/light: $(INSTALLED_FROM) | $(BIN)/pip
	@echo "Installing into .venv, without torch."
	$(INSTALL) ./light --no-compile
	@touch $@

# The light install goes first, since both own the command `greenroom`.
.venv/base: $(INSTALLED_FROM) | $(BIN)/pip
	@echo "Installing into .venv. The first time, torch is a download of several GB."
	@if [ -e .venv/light ]; then rm .venv/light; $(BIN)/python -m pip uninstall --quiet --yes greenroom-light; fi
	$(INSTALL) .
	@touch $@

.venv/dev .venv/bench: .venv/%: .venv/base
	$(INSTALL) '.[$*]'
	@touch $@
