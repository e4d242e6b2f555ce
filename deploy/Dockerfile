# From the repository's root: docker build --file deploy/Dockerfile --tag frazil .
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY cmd cmd
COPY internal internal
ARG VERSION=devel
RUN go build -trimpath -ldflags "-s -X main.release=${VERSION}" -o /frazil ./cmd/frazil

# DuckDB needs the C++ runtime, which this image has.
FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /frazil /usr/local/bin/
RUN install --directory --owner 65532 --group 65532 /data
USER 65532:65532
VOLUME /data
# On this address the gateway refuses to start unless it is given auth, or --insecure.
ENV FRAZIL_DATA=/data FRAZIL_LISTEN=0.0.0.0:8181
EXPOSE 8181
ENTRYPOINT ["frazil"]
CMD ["serve"]
