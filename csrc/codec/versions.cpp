#include "codec/versions.h"

#include <blosc2.h>
#include <lz4.h>
#include <zlib-ng.h>
#include <zstd.h>

#ifdef BATCHMILL_LIBDEFLATE
#include <libdeflate.h>
#endif

namespace batchmill {

// A shared library can be newer than the header that we were built with, so each is asked.
std::map<std::string_view, std::string_view> codec_versions() {
  std::map<std::string_view, std::string_view> versions{{"zlib-ng", zlibng_version()},
                                                        {"zstd", ZSTD_versionString()},
                                                        {"lz4", LZ4_versionString()},
                                                        {"c-blosc2", blosc2_get_version_string()}};
#ifdef BATCHMILL_LIBDEFLATE
  versions.emplace("libdeflate", LIBDEFLATE_VERSION_STRING);  // It has no function for that.
#endif
  return versions;
}

}  // namespace batchmill
