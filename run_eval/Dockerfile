# The agent's toolbox. Any Debian or Ubuntu image will do as the base.
ARG BASE_IMAGE=debian:bookworm-slim
FROM ${BASE_IMAGE}

RUN apt-get update \
 && apt-get install -y --no-install-recommends g++ make procps python3 python3-venv \
 && rm -rf /var/lib/apt/lists/*

# Wheels only: on arm64 the newest z3-solver needs a newer glibc, and its source does not compile.
RUN python3 -m venv /opt/tools \
 && /opt/tools/bin/pip install --no-cache-dir --only-binary :all: \
    numpy scipy sympy mpmath networkx ortools z3-solver pillow pytest

# Resolves `localhost` in a container that Docker has given no /etc/hosts.
RUN apt-get update \
 && apt-get install -y --no-install-recommends libnss-myhostname \
 && rm -rf /var/lib/apt/lists/*

ENV PATH=/opt/tools/bin:/usr/local/bin:/usr/bin:/bin
WORKDIR /workspace
