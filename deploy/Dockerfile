# Every Greenroom image. The context is the repository's root. It builds with and without BuildKit.
#
#   FLAVOUR=light        no torch: for actors, evaluators and simulators
#   FLAVOUR=cpu          torch for the CPU: for the learner, and for workers whose policy needs torch
#   FLAVOUR=cuda         torch with CUDA
#   FLAVOUR=report       light, and what draws the live page
#   FLAVOUR=tensorboard  light, and TensorBoard
ARG PYTHON_IMAGE=python:3.11-slim-bookworm

FROM ${PYTHON_IMAGE} AS wheel
COPY constraints.txt /source/
RUN python3 -m venv /tools && /tools/bin/pip install --quiet --no-cache-dir --constraint /source/constraints.txt hatchling \
 && { command -v cc || (apt-get update -qq && apt-get install -y -qq --no-install-recommends gcc libc6-dev \
      && apt-get clean) || echo "No C compiler could be installed, so MLPs will run in NumPy."; }
COPY . /source
RUN cd /source && /tools/bin/hatchling build --target wheel --directory /wheel && cp deploy/demo.toml /wheel \
 && python3 deploy/requirements.py /requirements

FROM ${PYTHON_IMAGE}
# Volumes take these modes, so that the containers can run as whoever owns the project.
# Python's own images have no bytecode, and only root could save it, so every process would compile it again.
RUN useradd --uid 1000 --create-home greenroom && mkdir -m 1777 /project /runs /secrets /cache \
 && python3 -c 'import compileall, sysconfig; compileall.compile_dir(sysconfig.get_path("stdlib"), quiet=2)'
WORKDIR /project
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s CMD ["python", "-P", "-m", "greenroom._container.health"]
# Process 1 would lose a SIGTERM that came before Python has a handler. A blocked one waits.
ENTRYPOINT ["env", "--block-signal=TERM", "python", "-P", "-m", "greenroom._container"]
CMD ["--help"]
ENV PATH=/opt/greenroom/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore

# Only the lists of packages come first, so a change to the source does not install them again.
COPY --from=wheel /source/constraints.txt /source/deploy/conda_env.py /requirements/ /build/
# All flavours share this layer.
RUN python3 -m venv /opt/greenroom && pip install --quiet --constraint /build/constraints.txt -r /build/light.txt

ARG FLAVOUR=light
ENV GREENROOM_FLAVOUR=$FLAVOUR
# pip's torch comes with gigabytes of CUDA, so the CPU's is conda-forge's, which brings its own Python. Its ten
# thousand C++ headers would slow every later step, and its bytecode is out of date until root has imported it.
RUN if [ "$FLAVOUR" = cpu ]; then \
        pip install --quiet --constraint /build/constraints.txt --target /build/tools py-rattler \
        && rm -r /opt/greenroom \
        && PYTHONPATH=/build/tools python3 /build/conda_env.py /opt/greenroom python=3.11 pip 'pytorch-cpu>=2.3' \
        && rm -r /build/tools /opt/greenroom/include/ATen /opt/greenroom/include/torch \
        && python -c 'import torch'; \
    fi \
 && pip install --quiet --constraint /build/constraints.txt -r "/build/$FLAVOUR.txt"

COPY --from=wheel /wheel /build/wheel
RUN pip install --quiet --no-deps /build/wheel/*.whl && cp /build/wheel/demo.toml /opt/greenroom \
 && chmod -R a+rX /build /opt/greenroom/demo.toml
USER 1000:1000
