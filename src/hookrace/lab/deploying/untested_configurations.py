"""Records the webhook configurations on the cluster that a situation's test requests were not planned for."""

from collections.abc import Sequence

from hookrace.core import events, labels
from hookrace.core.kube import CONFIGURATION_KINDS, Object, ObjectRef, describe, dig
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


def record_untested_configurations(recorder: Recorder, installs: Sequence[Install]) -> None:
    """Record each configuration that is empty, or that none of the installed versions has in its present form."""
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


def end_of_registration(recorder: Recorder, installs: Sequence[Install]) -> float:
    """Return the time until which the servers of this lab's last install may still register webhooks."""
    installed = recorder.events(events.ReleaseUp)
    if not installed or not any(map(may_register_webhooks, installs)):
        return 0
    ready_times = [ready.t for ready in recorder.events(events.PodReady) if ready.t <= installed[-1].t]
    return max(ready_times, default=0) + STABLE_SECONDS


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
