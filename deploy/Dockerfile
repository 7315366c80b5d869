# From the repository's root: docker build -f deploy/Dockerfile -t sekisho .
FROM node:24-bookworm-slim AS build
WORKDIR /build
COPY . .
RUN npm ci && npm prune --omit=dev --ignore-scripts

FROM node:24-bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap tini \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o node -g node -m 0700 /project/.sekisho
COPY --from=build /build/package.json /opt/sekisho/
COPY --from=build /build/dist /opt/sekisho/dist
COPY --from=build /build/node_modules /opt/sekisho/node_modules
USER node
WORKDIR /project
VOLUME /project/.sekisho
EXPOSE 8081
ENTRYPOINT ["tini", "--", "node", "/opt/sekisho/dist/command/main.js"]
CMD ["up", "--http-bind", "0.0.0.0"]
