# From the top of the project: docker build -f docker/Dockerfile -t retryd .
ARG BASE=docker.io/library/gcc:16

FROM ${BASE} AS build
WORKDIR /source
COPY etc/apt-install etc/packages etc/setup.sh etc/
RUN ["bash", "-ec", "source etc/setup.sh; install_packages build image"]
COPY . .
RUN ["bash", "-ec", "source etc/setup.sh; build release"]
RUN ["docker/make-root", ".build/release/retryd", "/image"]

FROM scratch
COPY --from=build /image /
ENV RETRYD_CONFIG=/etc/retryd/retryd.ini
USER 65532:65532
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=5s --start-period=5s CMD ["/usr/bin/retryd", "probe"]
ENTRYPOINT ["/usr/bin/retryd"]
