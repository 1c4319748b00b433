# The layers go from what changes least to what changes most, so that a change of source rebuilds only the last.
ARG BASE_IMAGE=debian:trixie-slim
FROM ${BASE_IMAGE} AS system

# A container action sees nothing that the job's setup steps installed, so the common toolchains are here.
COPY requirements/dpkg-excludes /etc/dpkg/dpkg.cfg.d/maf
RUN apt-get update \
 && apt-get install -y --no-install-recommends \
      ca-certificates git g++ gcc libc6-dev make pkgconf python-is-python3 python3 python3-dev python3-venv \
 && rm -rf /var/lib/apt/lists/* /var/cache/apt/* \
 && useradd --uid 60111 --no-create-home --home-dir /nonexistent --shell /usr/sbin/nologin maf-sandbox \
 && install -d -m 711 /var/lib/maf


# Node is installed in a stage of its own, which leaves its installer and the downloads behind.
FROM system AS node
COPY requirements/rattler.txt requirements/install_node.py /opt/requirements/
RUN python3 -m venv /opt/installer \
 && /opt/installer/bin/pip install --no-cache-dir --require-hashes -r /opt/requirements/rattler.txt \
 && SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt /opt/installer/bin/python /opt/requirements/install_node.py /opt/node \
 && rm -rf /opt/node/conda-meta /opt/node/share /opt/node/lib/*.a \
 && find /opt/node/lib -maxdepth 1 -type f -name '*.so.*' -exec strip --strip-unneeded {} +


FROM system
COPY --from=node /opt/node /opt/node

COPY requirements/uv.txt requirements/maf.txt /opt/requirements/
RUN python3 -m venv /opt/maf \
 && /opt/maf/bin/pip install --no-cache-dir --require-hashes -r /opt/requirements/uv.txt \
 && ln -s /opt/maf/bin/uv /opt/maf/bin/uvx /opt/maf/bin/maf /usr/local/bin/ \
 && ln -s /opt/node/bin/node /opt/node/bin/npm /opt/node/bin/npx /opt/node/bin/corepack /usr/local/bin/ \
 && SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt uv pip install --python /opt/maf --no-cache --compile-bytecode \
      --require-hashes -r /opt/requirements/maf.txt \
 && find /tmp -mindepth 1 -delete

COPY pyproject.toml README.md LICENSE /opt/source/
COPY maf_ci/ /opt/source/maf_ci/
COPY pytest_maf/ /opt/source/pytest_maf/
RUN /opt/maf/bin/pip install --no-cache-dir --no-index --no-build-isolation /opt/source \
 && printf '#!/opt/maf/bin/python -I\nfrom maf_ci.github.after import main\nmain()\n' >/opt/maf/bin/maf-after \
 && chmod 755 /opt/maf/bin/maf-after \
 && find /tmp -mindepth 1 -delete

# maf keeps its own files out of /tmp, which it can then leave to the repository's tests.
ENV TMPDIR=/var/lib/maf LANG=C.UTF-8

# maf starts as root, as GitHub requires, and runs the repository's code as maf-sandbox.
# No shell comes first: dash drops variables such as INPUT_GITHUB-TOKEN.
ENTRYPOINT ["/opt/maf/bin/maf"]
CMD ["action"]
