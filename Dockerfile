FROM python:3.13-slim AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/breakeven \
    && /opt/breakeven/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.13-slim
RUN useradd --uid 10001 --create-home breakeven
COPY --from=build /opt/breakeven /opt/breakeven
ENV PATH=/opt/breakeven/bin:$PATH \
    NUMBA_CACHE_DIR=/tmp/numba
USER 10001
WORKDIR /home/breakeven
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/health/ready', timeout=4)"]
ENTRYPOINT ["breakeven"]
CMD ["serve", "--host", "0.0.0.0", "--port", "8000"]
