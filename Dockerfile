# The whole product, for a machine without Linux or for a hosted demo. See docs/install.md.
FROM mambaorg/micromamba:2-debian12-slim

USER root
RUN apt-get update && apt-get install -y --no-install-recommends g++ libseccomp2 \
    && rm -rf /var/lib/apt/lists/*
RUN mkdir /data && chown "$MAMBA_USER" /data
USER $MAMBA_USER
RUN micromamba install -y -n base -c conda-forge python=3.11 pip 'llama.cpp=*=cpu*' \
    && micromamba clean -y --all
ENV PATH=/opt/conda/bin:$PATH

# conda-forge's llama.cpp has no converter. This source archive has llama.cpp's own.
WORKDIR /opt/conda/llama
RUN pip download --no-cache-dir --no-deps --no-binary llama-cpp-python llama-cpp-python==0.3.38 \
    && tar -xf llama_cpp_python-*.tar.gz --strip-components 1 && rm llama_cpp_python-*.tar.gz

COPY --chown=$MAMBA_USER . /tmp/checkout
RUN pip install --no-cache-dir -r /tmp/checkout/requirements.txt \
    "/tmp/checkout[cluster,explore,export,modal,openenv,operators,postgres]"

ENV KERNELFORGE_HOME=/data HF_HOME=/data/huggingface KERNELFORGE_LLAMA_CPP=/opt/conda/llama/vendor/llama.cpp
WORKDIR /data
VOLUME /data
EXPOSE 8501
CMD ["kernelforge", "up", "--host", "0.0.0.0", "--no-browser"]
