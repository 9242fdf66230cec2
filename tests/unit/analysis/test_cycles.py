from hypothesis import given
from hypothesis import strategies as st

from hookrace.analysis.cycles import longest_cycles

NAMES = st.sampled_from("abcde")


def test_each_group_gives_its_longest_cycle():
    dependencies = [tuple(pair) for pair in ("ab", "ba", "bc", "ca", "cx", "xy", "yx", "zz")]
    assert [cycle.dependencies for cycle in longest_cycles(dependencies)] == [
        [("a", "b"), ("b", "c"), ("c", "a")],
        [("x", "y"), ("y", "x")],
    ]


@given(st.lists(st.tuples(NAMES, NAMES), unique=True))
def test_each_cycle_is_closed_and_none_is_left_once_its_members_are_put_in_order(dependencies):
    remaining = set(dependencies)
    for steps, members in longest_cycles(dependencies):
        waiters = [waiter for waiter, _ in steps]
        assert [awaited for _, awaited in steps] == [*waiters[1:], waiters[0]]
        assert set(steps) <= set(dependencies) and len(steps) > 1 and set(waiters) <= set(members)
        for position, waiter in enumerate(members):
            remaining -= {(waiter, later) for later in members[position + 1 :]}
    assert list(longest_cycles(sorted(remaining))) == []
