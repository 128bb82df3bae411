# Any Debian-like image whose python3 is 3.11 to 3.13, and has venv.
ARG BASE_IMAGE=docker.io/library/python:3.11-slim

FROM ${BASE_IMAGE} AS build
ARG EXTRAS=onnx,postgres
WORKDIR /source
RUN python3 -m venv /opt/boostd
COPY constraints.txt pyproject.toml README.md ./
COPY app app
RUN /opt/boostd/bin/pip install --no-cache-dir --constraint constraints.txt ".[${EXTRAS}]"
WORKDIR /
RUN XDG_CACHE_HOME=/opt/boostd/cache /opt/boostd/bin/python -c "from boostd.core.warmup import warm_up; warm_up()" \
    && chmod -R a+rX /opt/boostd/cache

FROM ${BASE_IMAGE}
# The root group may write to /data too, for platforms that choose the user.
RUN useradd --uid 10001 --home-dir /data --no-create-home boostd && install -d -o boostd -g 0 -m 770 /data
COPY --from=build /opt/boostd /opt/boostd
ENV PATH=/opt/boostd/bin:$PATH \
    BOOSTD_HOST=0.0.0.0 \
    BOOSTD_DATA_DIR=/data \
    XDG_CACHE_HOME=/data/cache
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=180s CMD ["python", "-c", "import http.client, os; \
    service = http.client.HTTPConnection('127.0.0.1', int(os.environ.get('BOOSTD_PORT', 8000))); \
    service.request('GET', '/health/ready'); \
    raise SystemExit(service.getresponse().status != 200)"]
# The kernels are copied to where they can be added to: another kind of CPU compiles its own, once.
ENTRYPOINT ["sh", "-c", "cp -Ru /opt/boostd/cache /data; exec \"$@\"", "--"]
CMD ["boostd", "serve"]
