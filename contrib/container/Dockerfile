# The client and server example, on Weft's Debian packages.
# Not run: no container engine was at hand. ci/package builds and installs the same packages.
#
#     docker build -f contrib/container/Dockerfile -t weft-example:local .

FROM debian:bookworm AS build
COPY . /source/weft
WORKDIR /source/weft
RUN apt-get update \
    && apt-get build-dep --yes --no-install-recommends . \
    && dpkg-buildpackage --build=binary --no-sign \
    && apt-get install --yes --no-install-recommends ../libweft0_*.deb ../libweft-dev_*.deb \
    && cc -O2 examples/ucp_client_server.c $(pkg-config --cflags --libs weft) -o ../ucp_client_server

FROM debian:bookworm-slim
COPY --from=build /source/libweft0_*.deb /source/weft-tools_*.deb /tmp/
RUN apt-get update && apt-get install --yes /tmp/*.deb && rm -rf /tmp/*.deb /var/lib/apt/lists/*
COPY --from=build /source/ucp_client_server /usr/local/bin/
USER 65534
EXPOSE 13337
ENTRYPOINT ["ucp_client_server"]
