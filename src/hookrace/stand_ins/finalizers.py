"""A stand-in for the install's own controllers, which would remove their finalizers from objects being deleted."""

from collections.abc import Sequence
from contextlib import suppress

from hookrace.cluster.api import RequestRefused
from hookrace.core.kube import Object, dig
from hookrace.driver.connection import Connection
from hookrace.install.model import Install


class FinalizerRemover:
    """Removes the finalizers that are written in the install's manifests."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._objects: Sequence[Object] = ()

    def configure_for(self, install: Install) -> None:
        """Remove the finalizers of this install's objects from now on."""
        if install.real_images:  # Real programs remove their own finalizers.
            self._objects = ()
        else:
            objects = [document.obj for document in install.documents]
            self._objects = [obj for obj in objects if dig(obj, "metadata", "finalizers")]

    def reconcile(self) -> None:
        for obj in self._objects:
            with suppress(RequestRefused):  # The audit log puts the refusal on the timeline.
                if dig(self._connection.unrecorded_api.find(obj), "metadata", "deletionTimestamp"):
                    self._connection.api.patch(obj, {"metadata": {"finalizers": None}})
