# Built from the repository's root: docker build -f docker/Dockerfile .
ARG BASE=python:3.11-slim
FROM $BASE AS build
COPY . /source
RUN python -m venv /opt/qboard \
 && /opt/qboard/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM $BASE
# ssh is for clusters on the `openssh` transport.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends openssh-client \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --user-group --create-home qboard \
 && install -d -o qboard -g qboard -m 700 /var/lib/qboard
COPY --from=build /opt/qboard /opt/qboard
ENV PATH=/opt/qboard/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    QBOARD_HOME=/var/lib/qboard
USER 10001:10001
WORKDIR /var/lib/qboard
EXPOSE 8000
CMD ["qboard", "web", "--host", "0.0.0.0"]
