#pragma once

#include <map>
#include <string_view>

namespace batchmill {

// The version of each codec library in use, by its name.
std::map<std::string_view, std::string_view> codec_versions();

}  // namespace batchmill
