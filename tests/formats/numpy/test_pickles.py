import collections
import pickle

import numpy as np
import pytest

from batchmill import _pickles
from batchmill.formats.numpy import pickled_numpy

PROTOCOLS = range(pickle.HIGHEST_PROTOCOL + 1)
SHARED = ["twice"]
VALUE = {
    "numbers": [0, -1, 255, 256, 70_000, -(2**31), 2**80, 1.5, float("inf"), True, False, None],
    "text": ["", "é€😀\n\\u0041", "x" * 300, *map(str, range(300))],
    (1, "key"): [(), (1,), (1, 2), (1, 2, 3), (1, 2, 3, 4), SHARED, SHARED],
    "ordered": collections.OrderedDict(b=1, a=2),
}


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_plain_data_is_parsed_as_pickle_loads_it(protocol):
    data = pickle.dumps(VALUE, protocol)
    parsed = _pickles.parse(data + b"what follows")
    assert (parsed.value, parsed.end) == (VALUE, len(data))


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(
    "value",
    [
        np.eye(2, 3, dtype=">f4").T,
        np.arange(24).reshape(2, 3, 4).transpose(1, 2, 0),
        np.arange(24).reshape(2, 3, 4).transpose(0, 2, 1),
        np.zeros((0, 2), "u1"),
        np.array(["é", "bc"]),
        np.int16(-3),
        np.timedelta64(3, "h"),
    ],
    ids=repr,
)
def test_numpy_values_are_rebuilt(protocol, value):
    data = pickle.dumps(value, protocol)
    rebuilt = pickled_numpy.as_numpy(_pickles.parse(data).value)
    np.testing.assert_array_equal(rebuilt, value, strict=True)


def test_instances_of_python_2s_old_classes():
    for data in (b"(I1\nim\nC\n.", b"(cm\nC\nK\x01o."):
        call = _pickles.parse(data).value
        assert (call.function, call.args) == ("m.C", (1,))


def test_python_2_strings():
    assert _pickles.parse(b"(S'a\\'b'\nS'\\xc3\\xa9'\nU\x01cL7L\nt.").value == ("a'b", "é", "c", 7)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_every_cut_is_noticed(protocol):
    data = pickle.dumps({**VALUE, "text": "é", "array": np.arange(2)}, protocol)
    for size in range(len(data)):
        with pytest.raises(_pickles.CutPickleError):
            _pickles.parse(data[:size])


def test_a_length_or_an_index_allocates_nothing():
    assert _pickles.parse(b"Nr\xff\xff\xff\x7f.").value is None
    with pytest.raises(_pickles.CutPickleError):
        _pickles.parse(b"\x96" + (2**50).to_bytes(8, "little") + b".")


def test_a_deeply_nested_key_is_refused_before_it_is_hashed():
    with pytest.raises(_pickles.PickleError, match="nested"):
        _pickles.parse(b"})" + b"\x85" * 200_000 + b"Ns.")
