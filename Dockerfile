# The binary is static, so it is compiled for any platform on the one that builds.
FROM --platform=$BUILDPLATFORM golang:1.26.8 AS build
ARG TARGETARCH
ARG LAKEMERGE_VERSION=devel
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    bash integration/release dist "linux/$TARGETARCH"

# /tmp takes what does not fit in memory. The time zones are in the binary.
RUN install -d image/etc/ssl/certs image/usr/local/bin image/usr/share/doc/lakemerge image/home \
 && install -d -m 1777 image/tmp \
 && install -d -o 65532 -g 65532 image/home/lakemerge image/work \
 && install "dist/lakemerge-linux-$TARGETARCH" image/usr/local/bin/lakemerge \
 && install -m 644 /etc/ssl/certs/ca-certificates.crt image/etc/ssl/certs/ \
 && install -m 644 LICENSE image/usr/share/doc/lakemerge/ \
 && echo 'lakemerge:x:65532:65532::/home/lakemerge:/sbin/nologin' >image/etc/passwd \
 && echo 'lakemerge:x:65532:' >image/etc/group

FROM scratch
COPY --from=build /src/image /
# Kubernetes can check runAsNonRoot only for a number.
USER 65532:65532
WORKDIR /work
ENTRYPOINT ["/usr/local/bin/lakemerge"]
CMD ["help"]
