from hypothesis import given, settings
from hypothesis import strategies as st

from bucketwire import Keys, Kind
from bucketwire_cdk.proofs.loops import Actor, doubts, loops, lost_inputs
from tests.cdk.proofs.small_world import filters, members

buckets = st.sampled_from(["x", "y"])
places = st.lists(st.tuples(buckets, filters), max_size=2).map(tuple)
CREATED = frozenset({Kind.CREATED})


@st.composite
def apps(draw):
    names = "ABCDE"[: draw(st.integers(1, 5))]
    return [
        Actor(
            name=name,
            bucket=draw(buckets),
            filters=tuple(draw(st.lists(filters, max_size=2))),
            kinds=draw(st.frozensets(st.sampled_from([Kind.CREATED, Kind.REMOVED, Kind.TAGGED]))),
            writes=draw(places),
            deletes=draw(places),
        )
        for name in names
    ]


def changes_by(actor):
    return {
        (kind, bucket, key)
        for kind, given in ((Kind.CREATED, actor.writes), (Kind.REMOVED, actor.deletes))
        for bucket, keys in given
        for key in members(keys)
    }


def starts(change, actor):
    kind, bucket, key = change
    return (
        kind in actor.kinds
        and bucket == actor.bucket
        and any(keys.matches(key) for keys in actor.filters)
    )


def runs_again(first, actors):
    """Play it out: each actor that runs makes every change that it may."""
    running = {first}
    for _ in actors:
        changes = {change for actor in running for change in changes_by(actor)}
        running = {actor for actor in actors if any(starts(each, actor) for each in changes)}
        if first in running:
            return True
    return False


@settings(max_examples=300)
@given(apps())
def test_loops_name_exactly_the_actors_that_a_simulation_sees_run_again(actors):
    found = list(loops(actors))

    named = {step.source for loop in found for step in loop}
    assert named == {actor for actor in actors if runs_again(actor, actors)}
    for loop in found:
        assert [step.target for step in loop] == [step.source for step in [*loop[1:], loop[0]]]
        for step in loop:
            kind = Kind.CREATED if step.verb == "writes" else Kind.REMOVED
            assert starts((kind, step.bucket, step.key), step.target)
            allowed = getattr(step.source, step.verb)
            assert any(place == step.bucket and keys.matches(step.key) for place, keys in allowed)


@settings(max_examples=200)
@given(apps())
def test_an_input_is_lost_exactly_when_another_may_delete_it(actors):
    actors = [Actor(**vars(actor) | {"writes": ()}) for actor in actors]
    expected = {
        (deleter, reader)
        for deleter in actors
        for reader in actors
        for _, bucket, key in changes_by(deleter)
        for kind in reader.kinds - {Kind.REMOVED}
        if deleter is not reader and starts((kind, bucket, key), reader)
    }
    assert {(step.source, step.target) for step in lost_inputs(actors)} == expected


def relay(name, reads, writes, bucket="x", to="x"):
    return Actor(name, bucket, (Keys(reads),), CREATED, writes=((to, Keys(writes)),))


def test_a_loop_of_two_hundred_is_found_whole():
    actors = [relay(f"h{index}", f"{index}/", f"{(index + 1) % 200}/") for index in range(200)]
    assert [len(loop) for loop in loops(actors)] == [200]
    assert list(loops(actors[1:])) == []


def test_a_loop_may_pass_through_one_that_follows_by_another_way():
    launch = Actor("launch", "x", (Keys(),), CREATED)
    move = Actor("move", "x", writes=(("x", Keys("done/")),), follows=frozenset({"launch"}))
    (loop,) = loops([launch, move])
    assert [str(step) for step in loop] == [
        "launch leads to move",
        "move writes 'done/example' in x, which triggers launch",
    ]


def test_only_a_loop_that_hangs_on_an_unknown_name_is_a_doubt():
    assert doubts([relay("a", "in/", "out/", to="?")], lambda one, other: True) == []
    (doubt,) = doubts([relay("a", "in/", "in/", to="?")], lambda one, other: True)
    assert "If ? is x, then a writes 'in/example'" in doubt
