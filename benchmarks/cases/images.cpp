// libjpeg-turbo decoding only the rows and columns under a crop, into one reused buffer.
#include <cstdint>
#include <cstdio>

// clang-format off
#include <jpeglib.h>
// clang-format on

struct Crop {
  const unsigned char* data;
  uint64_t size, top, left, height, width;
};

extern "C" void decode_crops(const Crop* crops, size_t count, unsigned char* out) {
  jpeg_decompress_struct jpeg;
  jpeg_error_mgr errors;
  jpeg.err = jpeg_std_error(&errors);
  jpeg_create_decompress(&jpeg);
  for (const Crop* crop = crops; crop < crops + count; ++crop) {
    jpeg_mem_src(&jpeg, crop->data, crop->size);
    jpeg_read_header(&jpeg, TRUE);
    jpeg_start_decompress(&jpeg);
    JDIMENSION left = crop->left;
    JDIMENSION width = crop->width;
    jpeg_crop_scanline(&jpeg, &left, &width);
    jpeg_skip_scanlines(&jpeg, crop->top);
    for (unsigned char* row = out; jpeg.output_scanline < crop->top + crop->height;) {
      row += 3 * width * jpeg_read_scanlines(&jpeg, &row, 1);
    }
    jpeg_abort_decompress(&jpeg);
  }
  jpeg_destroy_decompress(&jpeg);
}
