# The server and the client. From the top of the checkout:
#
#   docker build --file deploy/Dockerfile --tag modcast .

FROM debian:12-slim AS build
WORKDIR /src
COPY dev .
RUN ./dev setup
COPY . .
# Pods copy the client into other images, which may have an older glibc.
RUN cmake -S . -B build/image -G Ninja -DMANYLINUX=ON \
    && cmake --build build/image --parallel "$(nproc)" --target modcast modcast-server bootstrap \
    && cmake --install build/image --strip --prefix /opt/modcast

FROM debian:12-slim
# The server loads libpq when it is given --database. Debian keeps only the newest version of a
# package, so a pinned one would soon fail to install.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates libpq5 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /var/lib/modcast modcast \
    && install --directory --owner modcast --group modcast --mode 0700 /var/lib/modcast
COPY --from=build /opt/modcast /opt/modcast
# The default data directory is then /var/lib/modcast, where the client finds admin.token too.
ENV PATH=/opt/modcast/bin:$PATH XDG_DATA_HOME=/var/lib
USER 10001:10001
VOLUME /var/lib/modcast
EXPOSE 7411 7412
ENTRYPOINT ["modcast-server"]
CMD ["--listen=0.0.0.0:7411"]
