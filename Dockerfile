# The image holds the programs, the libraries that they load and CA certificates. For a shell or
# a kubeconfig's exec plugin, build with RUNTIME_IMAGE=docker.io/library/debian:13-slim.
# BUILD_IMAGE may be Debian 12 as well. A RUNTIME_IMAGE of Debian must be of the same release.
ARG BUILD_IMAGE=docker.io/library/debian:13-slim
ARG RUNTIME_IMAGE=scratch

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY hack/env.sh hack/setup.sh hack/
RUN hack/setup.sh build && apt-get install --yes --no-install-recommends ca-certificates dpkg-dev file
COPY . .
ARG CMAKE_ARGS=
RUN cmake -B build -G Ninja -DBUILD_TESTING=OFF ${CMAKE_ARGS} && cmake --build build --parallel "$(nproc)"
RUN cpack --config build/CPackConfig.cmake -B build && mkdir /package && cp build/*.deb /package
RUN hack/image-root.sh /image build/bin/sharder build/bin/sharderctl \
    build/bin/sharder-run build/bin/sharder-run-launcher

# The .deb alone: --target package --output DIR
FROM scratch AS package
COPY --from=build /package /

FROM ${RUNTIME_IMAGE}
COPY --from=build /image /
LABEL org.opencontainers.image.title="sharder" org.opencontainers.image.licenses="Apache-2.0"
ENV PATH=/usr/local/bin:/usr/bin
# A number, so that the kubelet can check runAsNonRoot. No file belongs to this user, and any other works.
USER 65532:65532
ENTRYPOINT ["/usr/bin/sharder"]
