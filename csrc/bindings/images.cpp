#include <pybind11/stl.h>

#include "bindings/bindings.h"
#include "bindings/buffers.h"
#include "images/image_source.h"

namespace batchmill::images {
namespace {

// `decode(bytes, max_pixels, as_stored)` gives pixels [height, width, channels] and their
// orientation, or the cause of its failure.
Open through_python(const py::function& decode) {
  return [decode](Bytes image, const DecodeOptions& options) {
    const py::object result =
        decode(py::bytes(as_text(image)), options.max_pixels, options.as_stored);
    if (py::isinstance<py::str>(result)) throw CorruptData(result.cast<std::string>());
    const auto [array, orientation] = result.cast<std::pair<py::array, int>>();
    Buffer pixels;
    pixels.append(BorrowedBytes(array).bytes());
    const Sides sides{static_cast<int32_t>(array.shape(0)), static_cast<int32_t>(array.shape(1))};
    const PixelType type{static_cast<size_t>(array.shape(2)),
                         static_cast<size_t>(array.itemsize())};
    const Picture whole{pixels.data(), sides[kX] * type.bytes(), {{}, sides}, type};
    return open_pixels(whole, options.exif ? orientation : 1, std::move(pixels));
  };
}

void bind_steps(py::module_& module) {
  py::enum_<Step::Kind>(module, "StepKind")
      .value("resize", Step::Kind::kResize)
      .value("center_crop", Step::Kind::kCenterCrop)
      .value("random_crop", Step::Kind::kRandomCrop)
      .value("random_resized_crop", Step::Kind::kRandomResizedCrop)
      .value("flip", Step::Kind::kFlip);
  py::enum_<Padding>(module, "ImagePadding")
      .value("constant", Padding::kConstant)
      .value("edge", Padding::kEdge)
      .value("reflect", Padding::kReflect)
      .value("symmetric", Padding::kSymmetric);
  py::enum_<Axis>(module, "Axis").value("y", kY).value("x", kX);

  py::class_<Step>(module, "Step")
      .def(py::init<Step::Kind>())
      .def_readwrite("size", &Step::size)
      .def_readwrite("shorter", &Step::shorter)
      .def_readwrite("max_size", &Step::max_size)
      .def_readwrite("pad_before", &Step::pad_before)
      .def_readwrite("pad_after", &Step::pad_after)
      .def_readwrite("pad_if_needed", &Step::pad_if_needed)
      .def_readwrite("padding", &Step::padding)
      .def_readwrite("fill", &Step::fill)
      .def_readwrite("scale", &Step::scale)
      .def_readwrite("ratio", &Step::ratio)
      .def_readwrite("axis", &Step::axis)
      .def_readwrite("chance", &Step::chance);
  module.def("sides_after", [](const std::vector<Step>& steps, std::optional<Sides> sides) {
    return sides_after(steps, sides);
  });
}

}  // namespace

void bind(py::module_& module) {
  bind_steps(module);

  py::class_<Format>(module, "PixelFormat")
      .def(py::init<size_t, bool>(), py::arg("channels"), py::arg("planar"))
      .def(py::init([](const std::vector<double>& means, const std::vector<double>& deviations,
                       std::string_view scalar, bool planar) {
             return Format(means, deviations, scalar_named(scalar), planar);
           }),
           py::arg("means"), py::arg("deviations"), py::arg("scalar"), py::arg("planar"));
  py::class_<Variant>(module, "Variant").def(py::init<std::vector<Step>, Format, uint64_t>());

  py::enum_<BoxFormat::Kind>(module, "BoxKind")
      .value("corners", BoxFormat::Kind::kCorners)
      .value("corner_and_size", BoxFormat::Kind::kCornerAndSize)
      .value("centre_and_size", BoxFormat::Kind::kCentreAndSize);
  py::class_<BoxFormat>(module, "BoxFormat")
      .def(py::init<BoxFormat::Kind, bool, bool>(), py::arg("kind"), py::arg("y_first") = false,
           py::arg("relative") = false);

  module.def(
      "images",
      [](const SourcePtr& base, Schema schema, std::vector<Variant> variants, size_t masks,
         size_t boxes, BoxFormat box_format, uint64_t max_pixels, bool exif, bool fast, bool zeros,
         bool refuses_turned, const py::function& decode, bool calls_back) {
        return image_source(base, std::move(schema),
                            {std::move(variants),
                             masks,
                             boxes,
                             box_format,
                             {max_pixels, exif},
                             fast,
                             zeros,
                             refuses_turned,
                             through_python(decode),
                             calls_back});
      },
      py::arg("base"), py::arg("types"), py::arg("variants"), py::kw_only(), py::arg("masks"),
      py::arg("boxes"), py::arg("box_format"), py::arg("max_pixels"), py::arg("exif"),
      py::arg("fast"), py::arg("zeros"), py::arg("refuses_turned"), py::arg("decode"),
      py::arg("calls_back"));
  module.def("mask_type", [](const std::string& mask, const py::function& decode) {
    Buffer copy;
    copy.append(as_bytes(mask));
    DecoderPtr decoder = open_image(copy.bytes(), {.as_stored = true});
    if (!decoder) decoder = through_python(decode)(copy.bytes(), {.as_stored = true});
    const PixelType type = decoder->header().type;
    return std::pair(type.channels, type.value_bytes);
  });
  module.def("decoder_versions", &decoder_versions);
}

}  // namespace batchmill::images
