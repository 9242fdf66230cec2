"""Writes small installs to disk, and reads them as a user would."""

from pathlib import Path

from unit.samples import configuration, empty_image, service, text_of, workload

from hookrace import Subject

INSTALLS = Path(__file__).parents[2] / "installs"
SERVER_IMAGE = "example.com/team/guard:1"
PLAIN_OBJECTS = (service(), workload(), configuration())


def write(path, *objects):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text_of(*objects))
    return path


def read_objects(folder, *objects, real=False, **options):
    """With `real`, the server's image is given, so it really runs."""
    if real:
        options["images"] = [empty_image(folder, SERVER_IMAGE)]
    return Subject.read(write(folder / "install.yaml", *objects), **options)


def read_plain(folder, *objects, **options):
    """Read a Service, a Deployment and a configuration. An object of the same kind and name replaces one of those."""
    return read_objects(folder, *PLAIN_OBJECTS, *objects, **options)


def object_of_kind(install, kind):
    return next(document.obj for document in install.documents if document.obj["kind"] == kind)
