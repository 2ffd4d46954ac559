"""Times isotrace against its rivals. benchmarks/compare starts it."""
