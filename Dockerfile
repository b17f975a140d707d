# The image is the binary of `make static` and three empty folders. Nothing is pulled.
FROM scratch AS folders
WORKDIR /empty

FROM scratch
# A new volume takes the owner of the folder that it is mounted on.
COPY --from=folders --chown=65532:65532 /empty /data
COPY --from=folders --chown=65532:65532 /empty /spill
COPY --from=folders --chown=65532:65532 /empty /warehouse
# If this file is missing, run `make static`.
COPY bin/weir-static /weir
USER 65532:65532
WORKDIR /data
ENV WEIR_SPILL_DIR=/spill
ENTRYPOINT ["/weir"]
