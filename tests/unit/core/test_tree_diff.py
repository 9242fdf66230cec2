from hookrace.core.tree_diff import Difference, as_whole_values, differences, format_path


def paths(left, right, **options):
    return [format_path(difference.path) for difference in differences(left, right, **options)]


def test_changed_added_and_removed_values_differ():
    left = {"spec": {"same": 1, "changed": 1, "removed": 1, "null": None}}
    right = {"spec": {"same": 1, "changed": 2, "added": 1}}
    assert paths(left, right) == ["spec.changed", "spec.removed", "spec.added"]


def test_lists_are_compared_by_position_or_as_whole_values():
    left, right = {"ports": [{"port": 1}]}, {"ports": [{"port": 2}, {"port": 3}]}
    assert paths(left, right) == ["ports[0].port", "ports[1].port"]
    assert paths(left, right, pair_items=as_whole_values) == ["ports"]


def test_a_missing_mapping_is_expanded_unless_that_is_switched_off():
    left = {"limits": {"cpu": 1, "memory": 2}}
    assert paths(left, {}) == ["limits.cpu", "limits.memory"]
    assert paths(left, {}, expand_missing=False) == ["limits"]


def test_a_difference_has_the_path_in_each_object():
    found = differences(["a"], ["inserted", "b"], pair_items=lambda left, right: [(0, 1)])
    assert list(found) == [Difference(path=(0,), left="a", right="b", right_path=(1,))]
