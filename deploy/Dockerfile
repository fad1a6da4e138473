# Build from the top of the repository:
#
#   docker build -f deploy/Dockerfile -t onceward .

FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -o /image/onceward ./cmd/onceward
# Large bodies go to /tmp. The default store is a file in /data.
RUN mkdir -m 1777 /image/tmp && mkdir /data

FROM scratch
COPY --from=build /image/ /
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /data /data
USER 65532:65532
WORKDIR /data
VOLUME /data
ENV ONCEWARD_LISTEN=:8080
EXPOSE 8080
# With no shell in between, the proxy gets SIGTERM itself.
ENTRYPOINT ["/onceward"]
CMD ["proxy"]
