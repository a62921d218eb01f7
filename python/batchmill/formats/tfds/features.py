"""From features.json to specs. The classes that it names are never imported."""

from dataclasses import dataclass, field
from typing import Any, TypeAlias

from batchmill.schema import Fixed, Spec, VarLen

Shape: TypeAlias = list[int | None]

# The older form names a class where the newer has a key.
_KINDS = {
    "FeaturesDict": "featuresDict",
    "Sequence": "sequence",
    "Dataset": "sequence",
    "Tensor": "tensor",
    "Scalar": "tensor",
    "Audio": "audio",
    "ClassLabel": "classLabel",
    "Image": "image",
    "Video": "video",
    "Text": "text",
    "BBoxFeature": "boundingBox",
}


@dataclass
class Features:
    specs: dict[str, Spec] = field(default_factory=dict)
    # Each label's number of classes, and the start of the name of the file with their names.
    labels: dict[str, tuple[int, str]] = field(default_factory=dict)
    boxes: set[str] = field(default_factory=set)
    optional: set[str] = field(default_factory=set)
    texts: set[str] = field(default_factory=set)  # The JSON does not say whether one is optional.
    is_whole: bool = True  # Otherwise some features are known only from the records.

    def add(self, node: dict[str, Any], path: list[str], lengths: Shape) -> None:
        """`lengths` are those of the sequences around the node."""
        kind, content = _kind_of(node)
        name = "/".join(path)
        if kind == "featuresDict":
            for key, inner in sorted(content.items()):
                self.add(inner, [*path, key], lengths)
        elif kind == "sequence":
            self.add(content["feature"], path, [*lengths, _length(content.get("length"))])
        elif kind == "video" and not content.get("lazyDecode"):
            self.add({"image": {}}, path, [*lengths, *_shape(content)[:1]])
        elif kind is None or len(lengths) > 1 or (kind == "tensor" and _is_dynamic(content)):
            self.is_whole = False
        else:
            self.specs[name] = _leaf(kind, content, lengths)
            if content.get("optional") and isinstance(self.specs[name], Fixed):
                self.optional.add(name)
            if kind == "text" and not lengths:
                self.texts.add(name)
            if kind == "boundingBox":
                self.boxes.add(name)
            if kind == "classLabel":
                count = content.get("numClasses") or content.get("num_classes") or 0
                self.labels[name] = (int(count), "-".join(key.replace("/", ".") for key in path))


def _kind_of(node: dict[str, Any]) -> tuple[str | None, Any]:
    if "content" in node:
        return _KINDS.get(node["type"].rpartition(".")[2]), node["content"]
    kind = next((kind for kind in _KINDS.values() if kind in node), None)
    return kind, kind and (node[kind].get("features", {}) if kind == "featuresDict" else node[kind])


def _length(length: Any) -> int | None:
    return None if length is None or int(length) < 0 else int(length)


def _shape(content: dict[str, Any]) -> Shape:
    shape = content.get("shape", [])
    return list(map(_length, shape.get("dimensions", []) if isinstance(shape, dict) else shape))


def _is_dynamic(content: dict[str, Any]) -> bool:
    return _shape(content).count(None) > 1


def _leaf(kind: str, content: dict[str, Any], lengths: Shape) -> Spec:
    if kind in ("image", "text") or content.get("lazyDecode"):
        return _spec("bytes", lengths)

    if kind == "classLabel":
        return _spec("int64", lengths)
    if kind == "boundingBox":
        return _spec("float32", [*lengths, 4])
    dtype = "bytes" if content["dtype"] in ("string", "object", "str") else content["dtype"]
    shape, encoding = _shape(content), content.get("encoding", "none").lower()
    if encoding == "none":
        return _spec(dtype, lengths + shape, "bits" if dtype == "uint64" else None)
    if lengths and None in shape:  # A list of arrays that differ in shape stays as it is stored.
        return _spec("bytes", lengths)
    return _spec(dtype, [None] * len(lengths) + shape, "zlib" if encoding == "zlib" else "raw")


def _spec(dtype: str, shape: Shape, encoding: str | None = None) -> Spec:
    known = [length for length in shape if length is not None]
    if len(known) == len(shape):
        return Fixed(dtype, known, encoding=encoding)
    item = known if known == shape[1:] and dtype != "bytes" else ()
    return VarLen(dtype, shape=item, encoding=encoding)
