# Build from the repository's root: docker build -f infra/Dockerfile -t vicino .
FROM python:3.14-slim AS installed
ARG EXTRAS=airflow
WORKDIR /source
COPY . .
RUN python -m venv /opt/vicino \
    && /opt/vicino/bin/pip install --no-cache-dir --constraint constraints.txt ".[${EXTRAS}]"

FROM python:3.14-slim
# LightGBM, which the blend predictor uses, needs OpenMP.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home vicino \
    && install -d -o vicino -g vicino -m 700 /data /cache
COPY --from=installed /opt/vicino /opt/vicino
# The installed package is read-only, so the compiled kernels are cached elsewhere.
ENV PATH=/opt/vicino/bin:$PATH VICINO_HOME=/data NUMBA_CACHE_DIR=/cache
USER 10001
WORKDIR /data
EXPOSE 8000
ENTRYPOINT ["vicino"]
CMD ["serve", "--host", "0.0.0.0"]
