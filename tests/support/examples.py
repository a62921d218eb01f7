"""TFRecord files and Example messages, made without batchmill: protobuf is the judge."""

import gzip
import struct
import zlib

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory


def _message_classes():
    """The messages of TensorFlow's example.proto, so that tests need not import TensorFlow."""
    types = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="example.proto", syntax="proto3")

    def field(message, name, number, kind, repeated=False, **options):
        kind = {"type_name": kind} if isinstance(kind, str) else {"type": kind}
        label = types.LABEL_REPEATED if repeated else types.LABEL_OPTIONAL
        message.field.add(name=name, number=number, label=label, **kind, **options)

    feature = file.message_type.add(name="Feature")
    feature.oneof_decl.add(name="kind")
    for number, kind in enumerate(["Bytes", "Float", "Int64"], 1):
        values = file.message_type.add(name=f"{kind}List")
        field(values, "value", 1, getattr(types, f"TYPE_{kind.upper()}"), repeated=True)
        field(feature, f"{kind.lower()}_list", number, f".{kind}List", oneof_index=0)
    field(file.message_type.add(name="FeatureList"), "feature", 1, ".Feature", repeated=True)
    for name, value in [("feature", "Feature"), ("feature_list", "FeatureList")]:
        mapping = file.message_type.add(name=f"{value}s")
        entry = mapping.nested_type.add(name=f"{value}Entry", options={"map_entry": True})
        field(entry, "key", 1, types.TYPE_STRING)
        field(entry, "value", 2, f".{value}")
        field(mapping, name, 1, f".{value}s.{value}Entry", repeated=True)
    field(file.message_type.add(name="Example"), "features", 1, ".Features")
    sequence = file.message_type.add(name="SequenceExample")
    field(sequence, "context", 1, ".Features")
    field(sequence, "feature_lists", 2, ".FeatureLists")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    names = ("Example", "SequenceExample")
    return [message_factory.GetMessageClass(pool.FindMessageTypeByName(name)) for name in names]


Example, SequenceExample = _message_classes()


def _crc_of_byte(state):
    for _ in range(8):
        state = state >> 1 ^ (0x82F63B78 if state & 1 else 0)
    return state


_CRC_TABLE = [_crc_of_byte(byte) for byte in range(256)]


def masked_crc(data):
    state = 0xFFFFFFFF
    for byte in data:
        state = state >> 8 ^ _CRC_TABLE[(state ^ byte) & 0xFF]
    crc = state ^ 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def header(length):
    packed = struct.pack("<Q", length)
    return packed + masked_crc(packed)


def frames(*records):
    return b"".join(header(len(record)) + record + masked_crc(record) for record in records)


def records_in(data):
    records, at = [], 0
    while at < len(data):
        (length,) = struct.unpack_from("<Q", data, at)
        records.append(data[at + 12 : at + 12 + length])
        at += length + 16
    return records


COMPRESSORS = {None: bytes, "gzip": gzip.compress, "zlib": zlib.compress}


def write(path, records, compression=None):
    path.write_bytes(COMPRESSORS[compression](frames(*records)))
    return path


def _fill(feature, values):
    kind = {bytes: "bytes_list", float: "float_list"}.get(type(next(iter(values), 0)), "int64_list")
    getattr(feature, kind).value.extend(values)


def example(lists=None, **features):
    """An Example, or with `lists` a SequenceExample. An empty list is of int64."""
    message = SequenceExample()
    for name, values in features.items():
        _fill(message.context.feature[name], values)
    for name, steps in (lists or {}).items():
        feature_list = message.feature_lists.feature_list[name]
        feature_list.SetInParent()
        for values in steps:
            _fill(feature_list.feature.add(), values)
    return message.SerializeToString()


def values_of(feature):
    kind = feature.WhichOneof("kind")
    return list(getattr(feature, kind).value) if kind else []


def as_protobuf_reads(record):
    """Each feature's values, and each feature list's steps."""
    message = SequenceExample.FromString(record)
    lists = message.feature_lists.feature_list
    return {name: values_of(feature) for name, feature in message.context.feature.items()} | {
        name: [values_of(step) for step in steps.feature] for name, steps in lists.items()
    }
