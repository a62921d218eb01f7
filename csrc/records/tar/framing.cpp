#include "records/tar/framing.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "base/error.h"
#include "records/inflating_scan.h"
#include "records/tar/member.h"

namespace batchmill::tar {
namespace {

constexpr size_t kMostFields = 1000;

// A tape that also takes the records that are found on it.
class Indexer : public Tape {
 public:
  virtual void start_record(uint64_t /*offset*/) {}
  virtual void add(Span span) { index().add(span); }
  virtual IndexBuilder& index() = 0;
  virtual std::string_view of_what() const { return ""; }
};

class Plain final : public Indexer {
 public:
  explicit Plain(Scroll file) : file_(std::move(file)) {}

  uint64_t position() const override { return position_; }
  bool at_end() override { return position_ == file_.size(); }
  bool copy(uint8_t* to, uint64_t size) override {
    std::ranges::copy(file_.at(position_, size), to);
    return skip(size);
  }
  bool skip(uint64_t size) override {
    const bool fits = inside(position_, size, file_.size());
    position_ = fits ? position_ + size : file_.size();
    return fits;
  }
  IndexBuilder& index() override { return index_; }

 private:
  Scroll file_;
  uint64_t position_ = 0;
  IndexBuilder index_;
};

// Damage to the stream ends it, after one error.
class Inflated final : public Indexer {
 public:
  Inflated(Scroll file, Compression compression, const Stop& stop)
      : scan_(std::move(file), compression, stop) {}

  uint64_t position() const override { return scan_.position(); }
  bool at_end() override {
    return !read([&] { return !scan_.at_end(); });
  }
  bool copy(uint8_t* to, uint64_t size) override {
    return read([&] { return scan_.copy(to, size); });
  }
  bool skip(uint64_t size) override {
    return read([&] { return scan_.consume(size, [](Bytes /*part*/) {}); });
  }
  void start_record(uint64_t offset) override { scan_.start_frame(offset); }
  void add(Span span) override { scan_.add(span); }
  IndexBuilder& index() override { return scan_.index(); }
  std::string_view of_what() const override { return " of the decompressed data"; }

 private:
  template <typename Read>
  bool read(const Read& attempt) {
    if (std::exchange(broken_, true)) return false;
    const bool result = attempt();
    broken_ = false;
    return result;
  }

  InflatingScan scan_;
  bool broken_ = false;
};

class Scanner {
 public:
  Scanner(Indexer& tape, bool skip) : tape_(tape), skip_(skip) {}

  IndexPtr run(const Stop& stop) && {
    for (bool more = true; more; stop.throw_if_requested()) {
      const uint64_t offset = tape_.position();
      try {
        more = step();
      } catch (CorruptData& error) {
        error.at(place(offset));
        if (!skip_) throw;
        lose_row(error.what());
      } catch (Error& error) {
        error.at(place(offset));
        throw;
      }
    }
    for (const std::string& finding : findings_) tape_.index().note_finding(finding);
    tape_.index().note_finding(std::string(kInEveryRow));
    for (const auto& [field, rows] : rows_by_field_) {
      if (rows == tape_.index().size()) tape_.index().note_finding(message(kInEveryRow, field));
    }
    return std::move(tape_.index()).finish();
  }

 private:
  struct Row {
    std::string key;
    Span span;
    std::vector<std::string> fields;
    bool is_whole;
  };

  std::string place(uint64_t offset) {
    return message("record ", tape_.index().size(), " at offset ", offset, tape_.of_what());
  }

  // Reads a member or a block of zeros. Gives false at the end.
  bool step() {
    const uint64_t offset = tape_.position();
    if (tape_.at_end()) {
      if (zeros_ > 0 || offset == 0 || in_damage_) return false;
      throw CorruptData("the archive is cut: it lacks the zeros that end one");
    }
    const std::optional<Member> member = read_member(tape_, zeros_ >= 2);
    // Signatures and padding may follow an archive. If more of one follows them, they are damage.
    if (member && member->kind == Member::Kind::kForeign) {
      foreign_ = foreign_.value_or(offset);
      return true;
    }
    if (const auto start = std::exchange(foreign_, std::nullopt)) {
      const std::string cause = "a header's checksum or size is wrong";
      if (!skip_) throw CorruptData(message(cause, ", from offset ", *start));
      lose_row(message(place(*start), ": ", cause));
    }
    if (!member) {
      if (++zeros_ == 2) end_row();
      if (zeros_ == 1 && tape_.at_end()) end_row();
      return true;
    }
    // Archives that were joined with cat have their ends in the middle, which take two blocks.
    if (std::exchange(zeros_, 0) == 1) {
      const std::string cause = "a header was overwritten with zeros";
      if (!skip_) throw CorruptData(cause);
      lose_row(message(place(offset - kBlock), ": ", cause));
    }
    take(*member, offset);
    if (!tape_.skip(member->size) || !tape_.skip(member->padding())) {
      throw CorruptData("the archive is cut inside the member " + quote(member->name));
    }
    return true;
  }

  void take(const Member& member, uint64_t offset) {
    std::string field = member.field();
    if (field.empty() || member.kind == Member::Kind::kOther) return;
    if (member.kind == Member::Kind::kLink) {
      findings_.emplace(kHasLinks);
      return;
    }
    if (!row_ || row_->key != member.key()) {
      end_row();
      tape_.start_record(offset);
      row_ = {std::string(member.key()), {offset, 0}, {}, !std::exchange(in_damage_, false)};
      // Whole rows may share a key, as in archives that were joined.
      const std::hash<std::string> hash;
      if (first_fields_.emplace(hash(row_->key), hash(field)).first->second != hash(field)) {
        findings_.emplace(kHasKeysApart);
      }
    }
    if (std::ranges::count(row_->fields, field) > 0) {
      throw SchemaMismatch(message("the row ", quote(row_->key), " has two members of ",
                                   quote(field), ". Give each row a name of its own"));
    }
    findings_.insert(field);
    if (findings_.size() > kMostFields || field.find('\n') != std::string::npos) {
      throw Unsupported(message("the name ", quote(member.name), " and others give no usable ",
                                "columns. A row's name ends at the first dot of its last part, so ",
                                "it must have no dot of its own"));
    }
    row_->fields.push_back(std::move(field));
    row_->span.size = tape_.position() + member.size - row_->span.offset;
  }

  void end_row() {
    if (row_ && row_->is_whole) {
      tape_.add(row_->span);
      for (const std::string& field : row_->fields) ++rows_by_field_[field];
    }
    row_.reset();
  }

  // The rows on both sides of the damage may lack members. The search goes on block by block.
  void lose_row(const std::string& place_and_cause) {
    row_.reset();
    zeros_ = 0;
    if (std::exchange(in_damage_, true) || !tape_.index().takes_note()) return;
    tape_.index().note_damage(place_and_cause + " (the rows that touch it left out)");
  }

  Indexer& tape_;
  bool skip_;
  std::optional<uint64_t> foreign_;  // Where bytes that are no archive's began.
  std::optional<Row> row_;
  uint64_t zeros_ = 0;  // Blocks in a run.
  bool in_damage_ = false;
  std::set<std::string> findings_;
  std::map<std::string, uint64_t> rows_by_field_;
  std::unordered_map<size_t, size_t> first_fields_;  // By key, both as hashes.
};

class TarFraming final : public Framing {
 public:
  IndexPtr scan(Scroll file, bool skip, const Stop& stop) const override {
    const Bytes head = file.at(0, kBlock);
    if (const Compression found = sniff_compression(head);
        !is_header(head) && (found == Compression::kGzip || found == Compression::kZstd)) {
      Inflated tape(std::move(file), found, stop);
      return Scanner(tape, skip).run(stop);
    }
    Plain tape(std::move(file));
    return Scanner(tape, skip).run(stop);
  }
};

}  // namespace

FramingPtr framing() { return std::make_shared<TarFraming>(); }

}  // namespace batchmill::tar
