# From the repository's root: docker build -f deploy/Dockerfile -t streamnb .
FROM python:3.11-slim AS build
RUN python -m venv /opt/venv
WORKDIR /src
COPY pyproject.toml README.md ./
COPY streamnb streamnb
RUN --mount=type=cache,target=/root/.cache/pip /opt/venv/bin/pip install ".[confluent,registry]"
# The libraries' own tests and C headers are never used.
RUN cd /opt/venv/lib/python3.11/site-packages \
    && find numba numpy pyarrow scipy -type d \( -name tests -o -name include \) -prune -exec rm -r {} +

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home streamnb \
    && install -d -o streamnb /var/cache/streamnb /app/streamnb.state
COPY --from=build /opt/venv /opt/venv
# The cache is keyed by CPU model. Generic code loads on any machine, not only the one that built it.
ENV PATH=/opt/venv/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    NUMBA_CACHE_DIR=/var/cache/streamnb \
    NUMBA_CPU_NAME=generic
WORKDIR /app
# A number, so that an orchestrator can tell that it is not root.
USER 10001
RUN python -m streamnb.cli.warm_up
# Last, so that editing a script neither reinstalls nor recompiles anything.
COPY --chown=streamnb consumers consumers
CMD ["streamnb", "--help"]
