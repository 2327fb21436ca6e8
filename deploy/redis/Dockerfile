# Redis 7.2 is the last under the BSD licence.
ARG REDIS_IMAGE=redis:7.2-alpine

FROM ${REDIS_IMAGE}
COPY start.sh /copied.sh
# A checkout on Windows may have CRLF.
RUN tr -d '\r' </copied.sh >/start.sh && chmod 644 /start.sh && mkdir -m 1777 /secrets
USER 1000:1000
HEALTHCHECK --interval=5s --timeout=5s \
    CMD REDISCLI_AUTH="$(cat /secrets/redis-password)" redis-cli ping | grep -q PONG
ENTRYPOINT ["sh", "/start.sh"]
CMD []
