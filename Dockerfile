# Untested: no container engine has built this file. The package that it installs is tested.
FROM debian:12-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends make
WORKDIR /source
COPY . .
RUN make deb

FROM debian:12-slim
COPY --from=build /source/build/keylane_*.deb /tmp/
RUN apt-get update \
    && apt-get install -y --no-install-recommends /tmp/keylane_*.deb \
    && rm -rf /tmp/keylane_*.deb /var/lib/apt/lists/* \
    && install -d -m 700 -o keylane -g keylane /var/lib/keylane
USER keylane
# This address is not loopback, so the gateway will not start without KEYLANE_TOKEN.
ENV KEYLANE_LISTEN=0.0.0.0:8470 XDG_STATE_HOME=/var/lib
VOLUME /var/lib/keylane
EXPOSE 8470
ENTRYPOINT ["keylane"]
CMD ["serve"]
