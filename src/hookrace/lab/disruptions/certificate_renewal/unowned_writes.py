"""Edits an object of the install without becoming one of its field managers."""

from collections.abc import Callable
from copy import deepcopy
from http import HTTPStatus

from hookrace.cluster.api import Api, RequestRefused
from hookrace.core.kube import Object, dig

_ATTEMPTS = 5


def edit_without_owning(api: Api, obj: Object, edit: Callable[[Object], None]) -> None:
    """Apply `edit` to the live object, and leave each field with the manager that it had.

    Otherwise the install's next server-side apply would conflict with a manager that no real cluster has.
    """
    for attempts_left in reversed(range(_ATTEMPTS)):
        live = api.get(obj)
        edited = deepcopy(live)
        edit(edited)
        if edited == live:
            return
        try:
            api.update(edited, manager="hookrace")
        except RequestRefused as refusal:
            if refusal.code != HTTPStatus.CONFLICT or not attempts_left:
                raise
        else:
            restore_field_managers(api, live)
            return


def restore_field_managers(api: Api, earlier: Object) -> None:
    """Give the live object the managedFields of this earlier version."""
    entries = dig(earlier, "metadata", "managedFields") or [{}]  # [{}] clears the list.
    api.patch(earlier, {"metadata": {"managedFields": entries}})
