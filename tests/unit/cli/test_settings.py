from unit.cli.commands import invoke
from unit.report.samples import keyed_finding


def finding(name, severity="warning", variant="v", **fields):
    return keyed_finding(name, severity, **fields).model_copy(update={"variant": variant})


def hookrace(*arguments):
    return invoke(*arguments).output
