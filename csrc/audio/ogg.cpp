#include <audio_decoders.h>
#include <opus_multistream.h>

#include <algorithm>
#include <vector>

#include "audio/clip.h"
#include "base/error.h"
#include "memory/buffer.h"

namespace batchmill::audio {
namespace {

constexpr size_t kPageHeader = 27;

// The CRC-32 that starts with the high bit.
uint32_t ogg_crc(Bytes bytes, uint32_t crc) {
  static constexpr auto kTable = [] {
    std::array<uint32_t, 256> table{};
    for (uint32_t byte = 0; byte < 256; ++byte) {
      table[byte] = byte << 24;
      for (int bit = 0; bit < 8; ++bit)
        table[byte] = (table[byte] << 1) ^ ((table[byte] >> 31) * 0x04c11db7);
    }
    return table;
  }();
  for (const uint8_t byte : bytes) crc = (crc << 8) ^ kTable[(crc >> 24) ^ byte];
  return crc;
}

// The packets of a file's only stream, all of whose pages have been checked.
struct Packets {
  explicit Packets(Bytes file) {
    for (uint32_t number = 0;; ++number) {
      const Bytes page = take_page(file);
      if (number > 0 && load<uint32_t>(&page[14]) != serial) throw_several();
      serial = load<uint32_t>(&page[14]);
      if (load<uint32_t>(&page[18]) != number)
        throw CorruptData(message("the Ogg lacks its page ", number));
      const Bytes sizes = page.subspan(kPageHeader, page[kPageHeader - 1]);
      uint64_t end = data.size();
      data.append(page.subspan(kPageHeader + sizes.size()));
      for (const uint8_t size : sizes) {
        end += size;
        if (size < 255) ends.push_back(end);
      }
      if (const auto own = load<int64_t>(&page[6]); own >= 0) position = own;
      if ((page[5] & 4) != 0) break;
    }
    if (as_text(file).starts_with("OggS")) throw_several();
  }

  size_t size() const { return ends.size() - 1; }
  Bytes operator[](size_t i) const { return data.bytes().subspan(ends[i], ends[i + 1] - ends[i]); }

  Buffer data;
  std::vector<uint64_t> ends{0};
  uint32_t serial = 0;
  uint64_t position = 0;  // At the end, in the codec's frames.

 private:
  [[noreturn]] static void throw_several() {
    throw Unsupported("the Ogg has several streams. Write each to a file");
  }

  static Bytes take_page(Bytes& file) {
    uint64_t size = kPageHeader + (file.size() < kPageHeader ? 0 : file[kPageHeader - 1]);
    for (const uint8_t more : size <= file.size() ? file.first(size).subspan(kPageHeader) : Bytes())
      size += more;
    if (size > file.size()) throw CorruptData("the Ogg is cut: it lacks its last page");
    const Bytes page = take_first(file, size);
    constexpr std::array<uint8_t, 4> kNoCrc{};
    if (ogg_crc(page.subspan(26), ogg_crc(kNoCrc, ogg_crc(page.first(22), 0))) !=
        load<uint32_t>(&page[22]))
      throw CorruptData("the Ogg is damaged: the CRC of a page does not match");
    return page;
  }
};

class Vorbis final : public Clip {
 public:
  Vorbis(Bytes file, uint64_t frames) {
    int error = 0;
    if (file.size() <= INT32_MAX)
      vorbis_.reset(
          stb_vorbis_open_memory(file.data(), static_cast<int>(file.size()), &error, nullptr));
    if (!vorbis_) throw CorruptData(message("the Vorbis header is damaged (error ", error, ")"));
    const stb_vorbis_info info = stb_vorbis_get_info(vorbis_.get());
    describe(info.sample_rate, info.channels, frames);
  }

  void seek(uint64_t frame) override {
    if (stb_vorbis_seek(vorbis_.get(), frame) == 0) throw CorruptData("the Vorbis is damaged");
  }

  uint64_t read(uint64_t frames, float* to) override {
    return stb_vorbis_get_samples_float_interleaved(vorbis_.get(), static_cast<int>(channels()), to,
                                                    static_cast<int>(frames * channels()));
  }

 private:
  std::unique_ptr<stb_vorbis, decltype(&stb_vorbis_close)> vorbis_{nullptr, stb_vorbis_close};
};

// As RFC 7845 maps it into Ogg.
class Opus final : public Clip {
 public:
  explicit Opus(Packets packets) : packets_(std::move(packets)) {
    const Bytes head = packets_[0];
    const bool has_table = head.size() > 18 && head[18] != 0;
    if (head.size() < (has_table ? size_t{21} + head[9] : 19) || (!has_table && head[9] > 2))
      throw_damaged();
    // It is decoded at the lowest of its rates that holds what was encoded.
    const auto original = load<uint32_t>(&head[12]);
    uint32_t rate = kFullRate;
    for (const uint32_t lower : {24000, 16000, 12000, 8000})
      rate = original > 0 && original <= lower ? lower : rate;
    const uint64_t skipped = load<uint16_t>(&head[10]);
    describe(rate, head[9],
             (packets_.position - std::min(skipped, packets_.position)) / (kFullRate / rate));
    constexpr std::array<uint8_t, 2> kStereo{0, 1};
    opus_.reset(opus_multistream_decoder_create(
        static_cast<int32_t>(rate), head[9], has_table ? head[19] : 1,
        has_table ? head[20] : head[9] - 1, has_table ? &head[21] : kStereo.data(), nullptr));
    if (!opus_) throw_damaged();
    opus_multistream_decoder_ctl(opus_.get(), OPUS_SET_GAIN_REQUEST,
                                 int32_t{load<int16_t>(&head[16])});
    unwanted_ = skipped / (kFullRate / rate);
  }

  void seek(uint64_t frame) override { unwanted_ += frame; }

  uint64_t read(uint64_t frames, float* to) override {
    uint64_t given = 0;
    while (given < frames && (!unread_.empty() || decode_packet())) {
      const uint64_t count =
          std::min(unread_.size() / channels(), unwanted_ > 0 ? unwanted_ : frames - given);
      const auto some = take_first(unread_, count * channels());
      if (unwanted_ == 0) std::ranges::copy(some, to + (given * channels()));
      unwanted_ > 0 ? unwanted_ -= count : given += count;
    }
    return given;
  }

 private:
  static constexpr uint32_t kFullRate = 48000;
  static constexpr int kLongestPacket = 5760;

  [[noreturn]] static void throw_damaged() { throw CorruptData("the Opus is damaged"); }

  bool decode_packet() {
    if (next_ >= packets_.size()) return false;
    const Bytes packet = packets_[next_++];
    decoded_.resize(size_t{kLongestPacket} * channels());
    const int frames = packet.empty()
                           ? -1
                           : opus_multistream_decode_float(opus_.get(), packet.data(),
                                                           static_cast<int32_t>(packet.size()),
                                                           decoded_.data(), kLongestPacket, 0);
    if (frames < 0) throw_damaged();
    unread_ = std::span(decoded_).first(size_t{1} * frames * channels());
    return true;
  }

  Packets packets_;
  size_t next_ = 2;  // After the header and the tags.
  std::unique_ptr<OpusMSDecoder, decltype(&opus_multistream_decoder_destroy)> opus_{
      nullptr, opus_multistream_decoder_destroy};
  std::vector<float> decoded_;
  std::span<const float> unread_;
  uint64_t unwanted_ = 0;
};

}  // namespace

ClipPtr open_ogg(Bytes bytes) {
  Packets packets(bytes);
  const std::string_view first = packets.size() > 0 ? as_text(packets[0]) : "";
  if (first.starts_with("\x01vorbis")) return std::make_unique<Vorbis>(bytes, packets.position);
  if (first.starts_with("OpusHead")) return std::make_unique<Opus>(std::move(packets));
  throw Unsupported(
      message("the Ogg holds neither Vorbis nor Opus: it starts with ", quote(first.substr(0, 8))));
}

}  // namespace batchmill::audio
