"""OLD interface."""

from types import SimpleNamespace
from typing import Any

from hookrace.stand_ins.lab_stand_ins import StandIns


class Cast:
    def __init__(self, state: Any, memory: Any) -> None:
        new: Any = StandIns(state.connection, state.scope, state.recorder, state.waiter, state.background, memory)
        new.start()
        self.lags, self.follow, self.have_yet_to_fill = new._delays, new.follow, new.is_ca_bundle_pending
        self.surroundings, self.pods = new, SimpleNamespace(spare=new.exempt_pods)
        self.issuer = SimpleNamespace(
            renew=lambda leaves=False, **options: new.renew_certificates(leaves_only=leaves, **options),
            has_injected_everywhere=new.has_injected_everywhere,
        )
