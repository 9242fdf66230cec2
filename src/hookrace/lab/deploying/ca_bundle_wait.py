"""Waits for hookrace's stand-ins (such as its cert-manager substitute) to set webhooks' caBundle fields."""

from collections.abc import Sequence
from functools import partial

from hookrace.core.kube import CONFIGURATION_KINDS, Object, name_of
from hookrace.driver.object_waits import ObjectWaits
from hookrace.driver.scope import LabScope
from hookrace.driver.waiter import AbortCheck, Waiter
from hookrace.recording.recorder import Recorder
from hookrace.stand_ins import StandIns


class CaBundleWait:
    """Waits for caBundle injection, but only where a stand-in is responsible for the caBundle."""

    def __init__(
        self, scope: LabScope, recorder: Recorder, waiter: Waiter, object_waits: ObjectWaits, stand_ins: StandIns
    ) -> None:
        self._scope = scope
        self._recorder = recorder
        self._waiter = waiter
        self._object_waits = object_waits
        self._stand_ins = stand_ins

    def wait_until_in_force(
        self, configurations: Sequence[Object], timeout: float | None, abort_if: AbortCheck | None = None
    ) -> None:
        """Wait until each webhook configuration exists, has its caBundle, and has taken effect with that caBundle."""
        for configuration in map(self._scope.scoped_copy, configurations):
            self._waiter.wait(
                partial(self._exists_with_bundle, configuration),
                timeout,
                what=f"the caBundle of webhook configuration {name_of(configuration)}",
                reason="ca-bundle",
                about=configuration,
                abort_if=abort_if,
            )
        self._object_waits.wait_until_in_force(*configurations)

    def wait_at_most(self, seconds: float, configurations: Sequence[Object] | None = None) -> None:
        """Wait up to `seconds` for the caBundles of the given webhook configurations (by default, all of them).

        A caBundle that stays empty is not a failure.
        """

        def are_filled() -> bool:
            if configurations is None:
                existing = self._recorder.objects_of_kind(*CONFIGURATION_KINDS)
            else:
                existing = list(filter(None, map(self._recorder.latest_state, configurations)))
            return not any(map(self._stand_ins.is_ca_bundle_pending, existing))

        self._waiter.holds_within(seconds, are_filled)

    def _exists_with_bundle(self, configuration: Object) -> bool:
        live = self._recorder.latest_state(configuration)
        return live is not None and not self._stand_ins.is_ca_bundle_pending(live)
