import pytest

import batchmill as bm
from support.passes import numbers, read


def make(**options):
    return bm.Loader(numbers(48), 4, shuffle=True, **options)


def epoch(number, **options):
    loader = make(**options)
    loader.set_epoch(number)
    return read(loader)


RANK = {"rank": 1, "world_size": 2}


@pytest.mark.parametrize("options", [{}, RANK])
def test_each_finished_pass_moves_to_the_next_epoch(options):
    loader = make(**options)
    passes = [read(loader) for _ in range(3)]
    assert passes == [epoch(number, **options) for number in range(3)]
    assert passes[0] != passes[1] != passes[2]


@pytest.mark.parametrize("options", [{}, RANK])
def test_a_pass_is_finished_by_its_last_batch_without_stop_iteration(options):
    loader = make(**options)
    read(loader, len(loader))
    assert read(loader) == epoch(1, **options)


def test_iter_does_nothing_and_the_epoch_is_read_at_the_first_next():
    loader = make()
    iter(loader)
    iterator = iter(loader)
    assert loader.stats()["threads"] == 0
    loader.set_epoch(5)
    assert read(iterator) == epoch(5)


def test_an_abandoned_pass_moves_on_in_a_single_process():
    loader = make()
    read(loader, 1)
    assert read(loader) == epoch(1)


@pytest.mark.parametrize("through", [lambda x: x, lambda x: x.take(1), lambda x: x.prefetch(64)])
def test_a_peek_on_one_of_several_ranks_does_no_harm(through):
    loader = make(**RANK)
    read(through(loader), 1)
    assert read(loader) == epoch(0, **RANK)


def test_repeating_an_epoch_a_second_time_warns():
    loader = make(**RANK)
    read(loader, 2)
    read(loader, 2)
    with pytest.warns(UserWarning, match="set_epoch") as caught:
        assert read(loader, 2) == epoch(0, **RANK)[:2]
    assert caught[0].filename.endswith("passes.py")


def test_passes_that_are_named_and_cut_short_do_not_warn():
    loader = make(**RANK)
    for number in [0, 0, 0, 0, 1, 2]:
        loader.set_epoch(number)
        assert read(loader, 2) == epoch(number, **RANK)[:2]


@pytest.mark.parametrize("options", [{}, RANK])
@pytest.mark.parametrize("taken", [2, 6, 12, None])
def test_naming_the_last_epoch_again_gives_all_of_it(options, taken):
    loader = make(**options)
    read(loader, taken)
    loader.set_epoch(0)
    assert [read(loader), read(loader)] == [epoch(0, **options), epoch(1, **options)]


def test_set_epoch_during_a_pass_names_the_next_and_leaves_this_one():
    loader = make()
    iterator = iter(loader)
    head = read(iterator, 2)
    loader.set_epoch(7)
    assert head + read(iterator) == epoch(0)
    assert read(loader) == epoch(7)


def test_two_iterators_at_once_read_consecutive_epochs():
    loader = make()
    pairs = list(zip(loader, loader, strict=True))
    assert read(first for first, _ in pairs) == epoch(0)
    assert read(second for _, second in pairs) == epoch(1)
    assert read(loader) == epoch(2)


@pytest.mark.parametrize("options", [{}, RANK])
def test_repeat_reads_consecutive_epochs_and_the_loader_goes_on_after_them(options):
    loader = make(**options)
    expected = [batch for number in range(4) for batch in epoch(number, **options)]
    assert read(loader.repeat(2).prefetch(40).repeat(2)) == expected
    assert read(loader) == epoch(4, **options)


def test_take_then_repeat_starts_a_new_epoch_each_round():
    stream = make(**RANK).take(2).repeat(2)
    assert read(stream) == epoch(0, **RANK)[:2] + epoch(1, **RANK)[:2]


@pytest.mark.parametrize(("value", "error"), [(-1, ValueError), (1.0, TypeError)])
def test_set_epoch_refuses_what_is_no_epoch(value, error):
    with pytest.raises(error, match="epoch"):
        make().set_epoch(value)
