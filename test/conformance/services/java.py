"""What the Java programs share."""

from pathlib import Path

# These JVMs live for minutes, so they are tuned to start quickly.
QUICK_JVM = ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]


def write_properties(path: Path, properties: dict) -> Path:
    path.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
    return path
