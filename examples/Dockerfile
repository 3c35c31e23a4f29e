# An image for Vertex AI. From the root of a clone:
#   docker build --file examples/Dockerfile --tag IMAGE .
# For GPUs, add: --build-arg EXTRA="tensorflow[and-cuda]"
FROM python:3.12-slim

ARG EXTRA=""
COPY pyproject.toml setup.py estimator_kit.pth README.md LICENSE /src/
COPY estimator_kit /src/estimator_kit
COPY input_fns /src/input_fns
COPY model_fns /src/model_fns
RUN pip install --no-cache-dir "/src[contrib,pretrained]" $EXTRA

# Only for code that uses tf.contrib. A service may run the image as another user, with another cache.
ENV ESTIMATOR_KIT_CONTRIB=/opt/estimator-kit
RUN PIP_NO_CACHE_DIR=1 estimator-kit install-contrib

# Modules that --model-fn, --input-fn or --hooks name are looked up here.
WORKDIR /app

# In this form Python is the first process, and so gets the service's SIGTERM.
ENTRYPOINT ["python", "-m", "estimator_kit.train"]
