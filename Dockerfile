# The server and the shipped solvers, without TensorFlow. See docs/server.md.
#
#   docker build --tag keras-relational .
#   docker run --publish 127.0.0.1:8501:8501 --stop-timeout 30 keras-relational

FROM python:3.11-slim AS build
ENV PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
COPY . .
RUN python -m venv /opt/serving
RUN /opt/serving/bin/pip install --no-cache-dir --constraint constraints.txt ./distributions/serving

FROM python:3.11-slim
COPY --from=build /opt/serving /opt/serving
ENV ORT_DISABLE_TELEMETRY=1
WORKDIR /
USER 65532:65532
EXPOSE 8501
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s CMD ["/opt/serving/bin/python", "-c", "import http.client, sys; server = http.client.HTTPConnection('127.0.0.1', 8501); server.request('GET', '/v2/health/ready'); sys.exit(server.getresponse().status != 200)"]
# Arguments of `docker run` are added to these, as in: --models /models --workers 4
ENTRYPOINT ["/opt/serving/bin/python", "-m", "serving", "serve", "--host", "0.0.0.0", "--access-log", "json"]
