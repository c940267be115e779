# For `trimtab run --config`. Every key is optional; docs/running.md gives the defaults.
processors: [webapp]
plugins: []
namespaces: [default]
startupTimeout: 5m
shutdownGrace: 20s
log:
  format: json
  level: info
client:
  timeout: 15s
  rateLimit: {perSecond: 200, burst: 400}
tuning:
  webapp:
    workers: 10
    timeout: 1m
    resync: 10h
    debounce: 50ms
    rateLimit: {perSecond: 100, burst: 200}
    backoff: {first: 100ms, max: 5m}
