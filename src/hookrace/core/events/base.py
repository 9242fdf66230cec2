"""The base classes of all events, and the conversion between an event and its stored form.

To add a kind of event, subclass one of these in any module, such as a situation's own folder:

    class QuotaExceeded(TimelineEvent, kind="quota-exceeded"):
        resource: str

Only `text` and the fields listed in `fields_to_redact` are redacted. All other fields are published unchanged, so they
must never contain text from the user's input, which may include secrets.
"""

from typing import Any, ClassVar, TypedDict

from pydantic import BaseModel, ConfigDict, Field, computed_field, model_validator

from hookrace.core import clock, migration
from hookrace.core.error_classifier import CallError, ClassifiedError, classify_error
from hookrace.core.errors import InputError
from hookrace.core.events.stored import Event, Lane
from hookrace.core.kube import Object, ObjectRef

# The stored form (`Event`) has these fields at its top level, and all other fields in its `data`.
_COMMON_FIELDS = ("t", "lane", "subject", "group", "namespace", "text", "bad")
_MODELS_BY_KIND: dict[str, type["TimelineEvent"]] = {}


class TimelineEvent(BaseModel):
    """The base class of all events on a timeline. `Event` is the untyped form in which result.json stores one.

    Pass `**about(obj)` to say which object an event concerns.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    kind: ClassVar[str]  # the name under which this class of event is stored, such as "pod-created"
    # The fields that may quote the user's input, and are therefore redacted before they are published.
    fields_to_redact: ClassVar[frozenset[str]] = frozenset({"error", "log", "message", "obj", "why"})
    # Whether `data` also holds the namespace. hookrace's first version stored it there, and scripts may read it.
    repeats_namespace_in_data: ClassVar[bool] = False

    # Seconds since the epoch while recording. In a Timeline, seconds since the install began.
    t: float = Field(default_factory=clock.now)
    lane: Lane = "install"  # the row in which reports draw the event on the timeline
    subject: str = ""  # the object that the event concerns, as Kind/name
    group: str = ""  # the API group of that object; empty for the core group
    namespace: str = ""  # the namespace of that object
    text: str = ""  # a description for people; code must never parse it
    bad: bool = False  # True if the event shows something going wrong
    index: int = -1  # the position in a Timeline, by which causes and findings cite the event; -1 while recording

    def __init_subclass__(cls, kind: str = "", **config: Any) -> None:
        super().__init_subclass__(**config)
        if kind:
            cls.kind = kind
            _MODELS_BY_KIND[kind] = cls

    @property
    def ref(self) -> ObjectRef:
        """Return the object that the event concerns."""
        kind, _, name = self.subject.partition("/")
        return ObjectRef(self.group, kind, self.namespace, name)

    def to_stored_event(self, start_time: float = 0) -> Event:
        """Return the stored form of the event, with its time in seconds after `start_time`."""
        data = self.model_dump(mode="json", exclude={"index"})
        common = {name: data.pop(name) for name in _COMMON_FIELDS}
        if self.repeats_namespace_in_data:
            data["namespace"] = self.namespace
        return Event.model_validate(common | {"t": round(self.t - start_time, 3), "kind": self.kind, "data": data})


class EventWithError(TimelineEvent):
    """An event that carries an error. `error` is the text for people, and `classified` is what code reads."""

    error: str = ""
    classified: ClassifiedError = Field(default_factory=ClassifiedError, exclude=True, repr=False)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def call_error(self) -> CallError:
        return self.classified.call_error

    @model_validator(mode="before")
    @classmethod
    def _classify(cls, fields: dict[str, Any]) -> dict[str, Any]:
        fields = dict(fields)
        classified = classify_error(str(fields.get("error", "")))
        # A stored error text may have been redacted after it was classified, so prefer the stored classification.
        stored_class = fields.pop("call_error", classified.call_error)
        if stored_class != classified.call_error:
            classified = classified.model_copy(update={"call_error": CallError(stored_class)})
        return {"classified": classified} | fields


class DocumentEvent(TimelineEvent):
    """An event about an object that is in the user's files."""

    file: str = ""  # the file that defines the object
    line: int = 0  # the line in that file; 0 if unknown
    release: str = ""  # the release's name, needed because two releases of one chart have the same file and line


class About(TypedDict, total=False):
    """The fields by which an event refers to an object."""

    subject: str
    group: str
    namespace: str


def about(target: Object | ObjectRef | None) -> About:
    """Return the keyword arguments that make an event refer to this object."""
    if target is None:
        return {}
    ref = target if isinstance(target, ObjectRef) else ObjectRef.of(target)
    return {"subject": str(ref), "group": ref.group, "namespace": ref.namespace}


def class_of_kind(kind: str) -> type[TimelineEvent]:
    """Return the class of the events of this kind."""
    model = _MODELS_BY_KIND.get(migration.current_event_kind(kind))
    if not model:
        raise InputError(f"there is no event of the kind {kind!r}. Accepted: {', '.join(sorted(_MODELS_BY_KIND))}.")
    return model


def fields_to_redact_in(kind: str) -> frozenset[str]:
    """Return the fields of this kind of event that may quote the input, and so must be redacted."""
    return _MODELS_BY_KIND.get(kind, TimelineEvent).fields_to_redact


def from_stored_event(event: Event, index: int = -1) -> TimelineEvent:
    """Convert a stored event to its event class, even if an older hookrace version stored it."""
    fields = {name: getattr(event, name) for name in _COMMON_FIELDS} | event.data | {"index": index}
    return class_of_kind(event.kind).model_validate(migration.current_event_fields(event.kind, fields))
