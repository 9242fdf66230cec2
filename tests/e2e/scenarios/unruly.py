"""Scenarios that never come to a proper end."""

import sys
import time

import pytest

from hookrace import Choice, scenario


def exits(lab):
    sys.exit("config missing")


def fails(lab):
    pytest.fail("no good")


def hangs(lab):
    while True:
        time.sleep(1)


def loops(lab):
    while True:
        lab.observe(0.5)


def breaks_its_controller(lab):
    lab.start_controller(lambda: 1 / 0)
    lab.observe(5)


def mistypes_a_kind(lab):
    lab.wait_for("pod-craeted")


def behaves(lab):
    lab.observe(20)  # past its deadline and the grace, but for a time that it has named


WAYS = {each.__name__: each for each in (exits, fails, hangs, loops, breaks_its_controller, mistypes_a_kind, behaves)}


@scenario("unruly", way=Choice(*WAYS))
def unruly(lab, way):
    lab.set_deadline(1)
    WAYS[way](lab)
