"""Scenarios that crash or never return, and one control that ends normally."""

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
    lab.observe(20)  # past the deadline and its grace period, which is allowed for a declared wait


BEHAVIOURS = {
    behaviour.__name__: behaviour
    for behaviour in (exits, fails, hangs, loops, breaks_its_controller, mistypes_a_kind, behaves)
}


@scenario("misbehaving", way=Choice(*BEHAVIOURS))
def misbehaving(lab, way):
    lab.set_deadline(1)
    BEHAVIOURS[way](lab)
