# The same files as `./dev image`, which needs no daemon.
FROM debian:12 AS build
COPY --from=mambaorg/micromamba:latest /bin/micromamba /usr/local/bin/
WORKDIR /src
COPY . .
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && \
    rm -rf build && ./dev build && cmd/scripts/image_root.sh build /image

FROM scratch
COPY --from=build /image /
USER 65532:65532
ENV PATH=/usr/local/bin
ENTRYPOINT ["/usr/local/bin/trimtab"]
CMD ["run"]
