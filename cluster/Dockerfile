# For the scheduler and the workers. Build it from the checkout that you run, with your Python:
#   docker build -f cluster/Dockerfile --build-arg PYTHON=3.14 -t daskspk .
ARG PYTHON=3.14
FROM python:${PYTHON}-slim
COPY pyproject.toml README.md /src/
COPY daskspk /src/daskspk
RUN pip install --no-cache-dir "/src[av,gateway,s3]"
COPY cluster/bin /usr/local/bin
ENV HOME=/tmp NUMBA_CACHE_DIR=/tmp/numba
WORKDIR /tmp
USER 1000
CMD ["dask", "worker", "--nthreads", "1"]
