import itertools

import pytest

import batchmill as bm
from support.passes import flat, numbers, read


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


def test_a_rank_that_left_an_epoch_after_more_than_a_peek_must_name_the_next():
    loader = make(**RANK)
    read(loader, 1)
    assert read(loader, 2) == epoch(0, **RANK)[:2]
    with pytest.raises(ValueError, match="set_epoch"):
        read(loader, 2)
    loader.set_epoch(1)
    assert read(loader, 2) == epoch(1, **RANK)[:2]


def test_an_exhausted_take_ends_its_epoch_on_every_rank():
    short = make(**RANK).take(2)
    assert [read(short) for _ in range(3)] == [epoch(n, **RANK)[:2] for n in range(3)]


@pytest.mark.parametrize("shuffle", [False, True])
def test_equal_steps_repeat_no_row(shuffle):
    for rows, world_size, size in itertools.product(range(9, 40), (2, 3, 4), (2, 5)):
        ranks = [
            read(bm.Loader(numbers(rows), size, shuffle=shuffle, rank=rank, world_size=world_size))
            for rank in range(world_size)
        ]
        assert len(set(map(len, ranks))) == 1
        assert sorted(flat(flat(ranks))) == list(range(rows))
    with pytest.raises(ValueError, match="even=False"):
        read(bm.Loader(numbers(9), 1, rank=0, world_size=2))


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
