# From the repository's root: docker build --file docker/Dockerfile --tag duckshare .

ARG BASE=debian:12-slim

FROM ${BASE} AS python
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates python3 tini \
    && rm -rf /var/lib/apt/lists/*

FROM python AS build
RUN apt-get update && apt-get install --yes --no-install-recommends python3-venv
COPY . /source
RUN python3 -m venv /opt/duckshare \
    && /opt/duckshare/bin/pip install --no-cache-dir --constraint /source/requirements.lock /source

FROM python
COPY --from=build /opt/duckshare /opt/duckshare
COPY docker/healthcheck.py /opt/duckshare/
# A new volume takes its owner from these folders.
RUN useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin duckshare \
    && install --directory --owner duckshare --group duckshare --mode 700 /data /snapshots
USER 10001
ENV PATH=/opt/duckshare/bin:$PATH DUCKSHARE_DATA_DIR=/data DUCKSHARE_HOST=0.0.0.0
VOLUME /data
EXPOSE 5433 8433
HEALTHCHECK --interval=5s --timeout=20s --start-period=30s CMD ["python", "/opt/duckshare/healthcheck.py"]
ENTRYPOINT ["tini", "--", "duckshare"]
CMD ["serve"]
