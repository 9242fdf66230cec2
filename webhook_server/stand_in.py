"""The stand-in: runs in place of a container whose image is not available."""

import base64
import json
import threading
import time
import zlib
from typing import Any


def main(packed: str) -> None:
    """Run the task, which is given as JSON that was compressed with zlib and encoded as base64.

    The task's keys select what to do: "certgen" imitates kube-webhook-certgen, "keeps" maintains Secrets and caBundles
    (only once if "ends" is true), and "serves" answers webhook calls. With none of these keys, the stand-in sleeps.
    """
    task: dict[str, Any] = json.loads(zlib.decompress(base64.b64decode(packed)))
    if "certgen" in task or "keeps" in task:
        from webhook_server import certificates

        if "certgen" in task:
            return certificates.certgen(task["certgen"])
        keeper = certificates.Keeper(task["keeps"])
        if task["ends"]:
            return keeper.run(once=True)
        threading.Thread(target=keeper.run, kwargs={"once": False}, daemon=True).start()
    if "serves" in task:
        from webhook_server import server

        by_port = {int(port): server.MountedCertificate(**source) for port, source in task["serves"].items()}
        server.serve(server.parse(task["flags"]), by_port)
    return time.sleep(1e9)
