"""Profile, workload and SLO in; batch size, latency and safe rate out."""
