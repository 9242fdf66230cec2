"""Records the webhook configurations on the cluster that a situation's test requests were not planned for."""

from collections.abc import Sequence

from hookrace.core import clock, events, labels
from hookrace.core.kube import CONFIGURATION_KINDS, Object, ObjectRef, describe, dig
from hookrace.driver.waiter import Waiter
from hookrace.install.model import Install
from hookrace.install.runtime_webhooks import changes_what_it_intercepts, may_register_webhooks
from hookrace.lab.deploying.runtime_registration import STABLE_SECONDS
from hookrace.manifests.manifest import Document
from hookrace.recording.recorder import Recorder

_GIVE_A_POLICY = "If its server adds webhooks only for a policy, pass a file with a policy to --then"
_REGISTERED_LATE = (
    "a server registered or changed webhooks there after hookrace had planned its test requests. To test these "
    "webhooks with stand-ins, export the configuration from a cluster, and pass it with --registered FILE"
)


def record_untested_configurations(
    recorder: Recorder, waiter: Waiter, installs: Sequence[Install], *, is_cluster_reused: bool = False
) -> None:
    """Record each configuration that is empty, or that none of the installed versions has in its present form."""
    # On a reused cluster, an earlier situation has given the servers their time.
    if not is_cluster_reused and any(map(may_register_webhooks, installs)):
        _give_servers_time_to_register(recorder, waiter)
    runs_real_images = any(install.real_images for install in installs)
    for live in recorder.objects_of_kind(*CONFIGURATION_KINDS):
        ref, what = ObjectRef.of(live), describe(live)
        known = [document for install in installs for document in install.documents if document.ref == ref]
        if not any(webhook.get("rules") for webhook in dig(live, "webhooks", default=[])):
            # A webhook of the input that has no rules has a finding of its own.
            if not any(document.obj.get("webhooks") for document in known):
                why = f"no webhook with rules is registered there. {_GIVE_A_POLICY}"
                why += "" if runs_real_images else ", and run the real server with --pull or --image"
                recorder.add(
                    events.ConfigurationEmpty(text=f"{what} is empty", what=what, why=why, **events.about(ref))
                )
        elif runs_real_images and not any(_is_tested_as(document, live, recorder) for document in known):
            text = f"{what} has webhooks that were registered or changed at run time"
            recorder.add(events.ConfigurationUnknown(text=text, what=what, why=_REGISTERED_LATE, **events.about(ref)))


def _give_servers_time_to_register(recorder: Recorder, waiter: Waiter) -> None:
    """Wait if the situation ends so soon after the install that a server may not have registered its webhooks yet."""
    if installed := recorder.events(events.ReleaseUp):
        ready_times = [ready.t for ready in recorder.events(events.PodReady) if ready.t <= installed[-1].t]
        remaining = max(ready_times, default=0) + STABLE_SECONDS - clock.now()
        waiter.sleep(remaining, what="the servers to register more webhooks")


def _is_tested_as(document: Document, live: Object, recorder: Recorder) -> bool:
    if document.origin.was_seen_on_cluster:  # A server may write the same rules in another order each time.
        return _names_of_webhooks_with_rules(live) <= _names_of_webhooks_with_rules(document.obj)
    was_edited_by_enforcer = any(
        (change.ref, change.manager) == (document.ref, labels.ENFORCER_FIELD_MANAGER)
        for change in recorder.events(events.ConfigurationChanged)
    )
    ignored_field = "namespaceSelector" if was_edited_by_enforcer else ""
    return not changes_what_it_intercepts(live, document.obj, ignored_field)


def _names_of_webhooks_with_rules(configuration: Object) -> set[str]:
    return {webhook["name"] for webhook in dig(configuration, "webhooks", default=[]) if webhook.get("rules")}
