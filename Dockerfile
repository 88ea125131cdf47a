# The image of `proofbox serve` in kubernetes mode. It runs no project's code, so it has no toolchain.
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY crates crates
RUN cargo build --release --locked --package proofbox

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git openssh-client \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /source/target/release/proofbox /usr/local/bin/
USER 65534:65534
ENTRYPOINT ["proofbox"]
