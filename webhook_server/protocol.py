"""Names that both the programs in this package and hookrace itself rely on."""

import os

IDENTITY_VARIABLE = "HOOKRACE_IDENTITY"
IDENTITY_LABEL = "hookrace.dev/use-identity"
DENY_LABEL = "hookrace.dev/deny"
NEEDS_NODES_ANNOTATION = "hookrace.dev/management-workload"
WORKLOAD_PORT = 8080
MOUNTS = "/mounts"  # In a stand-in container, the original container's volumes are mounted below this folder.


def log(text: str) -> None:
    # Use a single write call, so that lines from different threads are not interleaved.
    os.write(1, f"{text}\n".encode())
