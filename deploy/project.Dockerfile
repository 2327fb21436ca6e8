# A Greenroom image with a project and its requirements.txt inside. The context is the project's folder.
ARG GREENROOM_IMAGE=greenroom-actor:light

FROM ${GREENROOM_IMAGE}
USER 0:0
COPY --chown=1000:1000 . /project
RUN python -P -m greenroom._container.requirements
USER 1000:1000
