#include <pybind11/stl.h>

#include "bindings/bindings.h"
#include "bindings/buffers.h"
#include "images/image_source.h"

namespace batchmill::images {
namespace {

// `decode(bytes, max_pixels, as_stored, keeps_wide)` gives pixels [height, width, channels] and
// their orientation, or the cause of its failure.
Open through_python(const py::function& decode) {
  return [decode](Bytes image, const DecodeOptions& options) {
    const py::object result = decode(py::bytes(as_text(image)), options.max_pixels,
                                     options.as_stored, options.keeps_wide);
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

// Each is an images.plan.Plan, which names its choices by their numbers here.
std::vector<ImageStep> steps_from(const py::list& plans) {
  std::vector<ImageStep> steps;
  for (const py::handle plan : plans) {
    const auto take = [&]<typename T>(T& member, const char* name) {
      member = static_cast<T>(field<std::conditional_t<std::is_enum_v<T>, uint8_t, T>>(plan, name));
    };
    ImageStep& step = steps.emplace_back();
    take(step.kind, "kind");
    take(step.chance, "chance");
    take(step.count, "number");
    take(step.size, "size");
    take(step.shorter, "shorter");
    take(step.max_size, "max_size");
    take(step.filter, "filter");
    take(step.pad_before, "pad_before");
    take(step.pad_after, "pad_after");
    take(step.pad_if_needed, "pad_if_needed");
    take(step.border, "border");
    take(step.fill, "fill");
    take(step.axis, "axis");
    take(step.translation, "translation");
    take(step.centre, "centre");
    take(step.expands, "expands");
    take(step.magnitude, "magnitude");
    take(step.magnitudes, "magnitudes");
    take(step.values, "values");
    take(step.noise, "noise");
    take(step.is_last, "is_last");
    const auto bounds = field<std::vector<Bounds>>(plan, "bounds");
    std::copy_n(bounds.begin(), std::min(bounds.size(), step.bounds.size()), step.bounds.begin());
  }
  return steps;
}

}  // namespace

void bind(py::module_& module) {
  using Kind = ImageStep::Kind;
  py::enum_<Kind>(module, "StepKind")
      .value("resize", Kind::kResize)
      .value("center_crop", Kind::kCenterCrop)
      .value("random_crop", Kind::kRandomCrop)
      .value("random_resized_crop", Kind::kRandomResizedCrop)
      .value("flip", Kind::kFlip)
      .value("pad", Kind::kPad)
      .value("affine", Kind::kAffine)
      .value("jitter", Kind::kJitter)
      .value("grey", Kind::kGrey)
      .value("blur", Kind::kBlur)
      .value("solarize", Kind::kSolarize)
      .value("rand_augment", Kind::kRandAugment)
      .value("trivial_augment", Kind::kTrivialAugment)
      .value("erase", Kind::kErase)
      .value("group", Kind::kGroup);
  module.def("sides_after", [](const py::list& plans, std::optional<Sides> sides) {
    return sides_after(steps_from(plans), sides);
  });

  py::class_<Format>(module, "PixelFormat")
      .def(py::init<size_t, bool>(), py::arg("channels"), py::arg("planar"))
      .def(py::init([](const std::vector<double>& means, const std::vector<double>& deviations,
                       std::string_view scalar, bool planar) {
             return Format(means, deviations, scalar_named(scalar), planar);
           }),
           py::arg("means"), py::arg("deviations"), py::arg("scalar"), py::arg("planar"))
      .def_static("wide", [](double mean, double deviation, std::string_view scalar) {
        return Format::wide(mean, deviation, scalar_named(scalar));
      });
  py::class_<Variant>(module, "Variant")
      .def(py::init([](const py::list& plans, const Format& format, uint64_t salt) {
        return Variant{steps_from(plans), format, salt};
      }));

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
        const bool is_wide = variants.at(0).format.is_wide();
        return image_source(base, std::move(schema),
                            {std::move(variants),
                             masks,
                             boxes,
                             box_format,
                             {max_pixels, exif, false, is_wide},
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
