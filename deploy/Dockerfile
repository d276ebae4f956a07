# From the repository's root: docker build -f deploy/Dockerfile -t fleetwatch .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY app app
COPY migrations migrations
COPY server server
COPY style style
COPY triage triage
RUN cargo build --release --locked

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --system --create-home --home-dir /data fleetwatch
COPY --from=build /source/target/release/fleetwatch /usr/local/bin/
USER fleetwatch
WORKDIR /data
VOLUME /data
ENV FLEETWATCH_LISTEN=0.0.0.0:3000
EXPOSE 3000
ENTRYPOINT ["fleetwatch"]
