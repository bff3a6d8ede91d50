FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/rainfront \
    && /opt/rainfront/bin/pip install --no-cache-dir --constraint constraints.txt '.[formats]'

FROM build AS build-gpu
RUN /opt/rainfront/bin/pip install --no-cache-dir --constraint constraints.txt '.[formats,gpu]'

FROM python:3.11-slim-bookworm AS runtime
# The GDAL in rasterio's wheel needs Expat. Debian drops old versions, so a pin would soon fail.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libexpat1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-log-init --create-home --home-dir /data rainfront
COPY --from=build /opt/rainfront /opt/rainfront
# On this address the service does not start without RAINFRONT_API_KEY.
ENV PATH=/opt/rainfront/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    RAINFRONT_HOST=0.0.0.0 \
    RAINFRONT_PORT=8000 \
    RAINFRONT_DATA_DIR=/data
USER 10001
WORKDIR /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-I", "-c", "import os, urllib.request as web; web.build_opener(web.ProxyHandler({})).open(f'http://127.0.0.1:{os.environ[\"RAINFRONT_PORT\"]}/healthz')"]
ENTRYPOINT ["rainfront"]
CMD ["serve"]

# Adds CUDA and cuDNN, and asks NVIDIA's container toolkit for the driver's compute libraries.
FROM runtime AS gpu
COPY --from=build-gpu /opt/rainfront /opt/rainfront
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility

# Last, so that it is the default target.
FROM runtime AS cpu
